#include "cli/compare/runs.h"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "cli/run_identity.h"
#include "envs/prompts.h"
#include "tensor/io/files.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

bool is_run(const RunFolder& folder) {
  std::error_code unreachable;
  return fs::exists(folder.config(), unreachable) && fs::exists(folder.metrics(), unreachable);
}

// Follows links, and visits each folder once. Returns whether the folder has any run in or under it.
bool find_runs(const fs::path& path, std::map<fs::path, bool>& visited, std::vector<RunFolder>& found) {
  const auto [entry, is_new] = visited.emplace(fs::canonical(path), false);
  bool& has_runs = entry->second;
  if (!is_new) return has_runs;
  if (is_run({path})) {
    found.push_back({path});
    return has_runs = true;
  }
  const fs::directory_iterator children(path, fs::directory_options::skip_permission_denied);
  for (const fs::path& child : std::set<fs::path>(children, {})) {
    if (fs::is_directory(child) && find_runs(child, visited, found)) has_runs = true;
  }
  return has_runs;
}

// The clock is on most lines of the log, and parsing them all would take most of a report's time.
double logged_hours(const RunFolder& folder) {
  const std::string lines = read_file(folder.metrics()), key = R"("time/seconds":)";
  const size_t last = lines.rfind(key, lines.rfind('\n'));
  return last == std::string::npos ? NAN : std::strtod(&lines[last + key.size()], nullptr) / 3600;
}

FoundRun read_run(const RunFolder& folder) {
  FoundRun run{folder, read_settings(folder.config()), {}};
  if (run.setting("agent").empty() || run.setting("task").empty()) {
    throw InputError(fmt::format("{} names no agent or no task, so it is not a run's.", folder.config().string()));
  }
  try {
    const RunConfig config(run.settings);
    run.settings = resolved_settings(config);
    run.chosen = chosen_settings(config);
  } catch (const InputError&) {
    // Another build wrote it, whose defaults are not known here. JSON has 8.0 where resolved_settings() has 8.
    for (auto& [name, value] : run.settings) value.resize(value.size() - (value.ends_with(".0") ? 2 : 0));
    run.chosen = run.settings;
  }
  if (const TaskPrompt* own = find_prompt(run.setting("task")); own && own->prompt == run.setting("prompt")) {
    run.settings["prompt"] = "";
  }
  std::erase_if(run.chosen, [&](const auto& entry) {
    const std::string& name = entry.first;
    const bool follows_from_source = name == "from" || name == "stage" || name == "adapter.actions";
    return !names_variant(name) || follows_from_source || (name == "prompt" && run.setting(name).empty());
  });
  run.source = run.setting(kSourceTask);
  run.hours = logged_hours(folder);
  return run;
}

// Where it was, or else beside the run: a sweep is often copied off the machine that ran it.
std::optional<fs::path> find_source(const fs::path& recorded, const RunFolder& follower) {
  const fs::path own = fs::canonical(follower.path), beside = own.parent_path();
  for (const fs::path& path : {recorded, beside.parent_path() / recorded.parent_path().filename() / recorded.filename(),
                               beside / recorded.filename()}) {
    if (is_run({path}) && fs::canonical(path) != own) return fs::canonical(path);
  }
  return std::nullopt;
}

// Adds the hours of a run's sources, and the settings of those that it started `from`.
void add_sources(FoundRun& run, std::vector<std::string>& notes) {
  std::set<fs::path> seen;
  const bool is_transfer = !run.source.empty();
  FoundRun latest = run;
  for (std::string prefix = "from.";; prefix += "from.") {
    const std::string recorded = latest.setting(is_transfer ? kSourcePath : "from");
    if (recorded.empty()) break;
    const std::optional<fs::path> path = find_source(recorded, latest.folder);
    if (!path || !seen.insert(*path).second) {
      run.source_hours = NAN;
      if (is_transfer) break;  // Its source may have been a background file, and it knows that source's task.
      run.source = recorded;
      notes.push_back(fmt::format("{} started from {}, which is missing; so it is grouped by that path.",
                                  run.folder.path.string(), recorded));
      break;
    }
    latest = read_run({*path});
    run.source_hours += latest.hours;
    ++run.earlier_runs;
    if (is_transfer) continue;
    const std::string task = latest.setting("task");
    run.source = task.substr(0, find_prompt(task) ? task.find('_') : task.size());
    for (const auto& [name, value] : latest.settings) run.settings[prefix + name] = value;
    for (const auto& [name, value] : latest.chosen) run.chosen[prefix + name] = value;
  }
}

}  // namespace

std::vector<FoundRun> read_runs(const std::vector<fs::path>& folders, std::vector<std::string>& notes) {
  std::map<fs::path, bool> visited;
  std::vector<RunFolder> found;
  for (const fs::path& path : folders) {
    if (fs::is_directory(path) && find_runs(path, visited, found)) continue;
    throw InputError(fmt::format("{} holds no runs. Name run folders, or folders that contain some.", path.string()));
  }
  std::vector<FoundRun> runs;
  for (const RunFolder& folder : found) add_sources(runs.emplace_back(read_run(folder)), notes);
  return runs;
}

}  // namespace bricks
