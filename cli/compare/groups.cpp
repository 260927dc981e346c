#include "cli/compare/groups.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/compare/runs.h"
#include "cli/run_report.h"
#include "rl/metrics.h"
#include "tensor/error.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

// Whether a setting tells the run from any other of its agent's.
bool sets_apart(const std::string& name, const FoundRun& run, const std::vector<FoundRun>& all) {
  if (name == "prompt") return true;  // It is not the task's own.
  const auto among_peers = [&](const auto& holds) {
    return std::ranges::any_of(all, [&](const FoundRun& other) {
      // Each body has its own data, which is no variant.
      const bool is_alike = other.setting("task") == run.setting("task") && other.source == run.source &&
                            other.earlier_runs == run.earlier_runs;
      return other.setting("agent") == run.setting("agent") && (is_alike || !name.ends_with("data")) && holds(other);
    });
  };
  // A source's setting that its followers all share is listed once, as theirs.
  const auto is_not_handed_on = [&](const FoundRun& other) {
    return other.settings.contains(name) && other.setting(name) != other.setting(name.substr(name.find('.') + 1));
  };
  if (name.starts_with("from.") && !among_peers(is_not_handed_on)) return false;
  return among_peers([&](const FoundRun& other) { return other.setting(name) != run.setting(name); });
}

// Leaving out defaults keeps names short, and merges no groups: where two runs first differ, one is off the default.
std::string variant_of(const FoundRun& run, const std::vector<FoundRun>& all) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : run.chosen) {
    if (!sets_apart(name, run, all)) continue;
    parts.push_back(name == "prompt" ? fmt::format("prompt={:?}", value) : fmt::format("{}={}", name, value));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

[[noreturn]] void refuse_metric(const std::string& metric, const std::vector<FoundRun>& runs) {
  std::vector<std::string> names;
  for (const auto& entry : read_metrics(runs.front().folder.metrics())) names.push_back(entry.first);
  const std::string hint = names.empty() ? "" : fmt::format(", such as {:?}", nearest_name(metric, names));
  throw InputError(fmt::format("No run has logged {:?} yet. Wait, or give another --metric{}.", metric, hint));
}

}  // namespace

std::string Group::name() const {
  return agent + (source.empty() ? "" : " from " + source) + (variant.empty() ? "" : ", " + variant) +
         (is_published ? " (published)" : "");
}

std::vector<Group> read_groups(const std::vector<fs::path>& folders, const std::string& metric,
                               std::vector<std::string>& notes) {
  std::vector<FoundRun> runs = read_runs(folders, notes);
  std::erase_if(runs, [&](const FoundRun& run) { return metric == "eval/score" && !has_policy(run.settings); });
  if (runs.empty()) throw InputError("These runs hold world models and no policy yet; train some with --from.");
  std::map<std::vector<std::string>, Group> by_key;
  for (const FoundRun& run : runs) {
    const std::string path = run.folder.path.string(), seed = run.setting("seed");
    const MetricSeries logged = read_metrics(run.folder.metrics(), metric)[metric];
    Series series({logged.steps.begin(), logged.steps.end()}, logged.values);
    if (series.steps().empty()) {
      notes.push_back(fmt::format("{} has no {} and is left out.", path, metric));
      continue;
    }
    const Group blank{.task = run.setting("task"),
                      .agent = run.setting("agent"),
                      .source = run.source,
                      .variant = variant_of(run, runs),
                      .budget = std::strtod(run.setting("steps").c_str(), nullptr)};
    Group& group = by_key.try_emplace({blank.task, blank.agent, blank.variant, blank.source}, blank).first->second;
    if (series.steps().back() < group.budget) {
      notes.push_back(fmt::format("{} ends at step {:.0f} of {:.0f}.", path, series.steps().back(), group.budget));
    }
    if (const auto twin = std::ranges::find(group.seeds, seed); twin != group.seeds.end()) {
      notes.push_back(fmt::format("{} repeats the seed of {}, so their interval may be too narrow.", path,
                                  group.folders[twin - group.seeds.begin()]));
    }
    group.runs.push_back(std::move(series));
    group.seeds.push_back(seed);
    group.folders.push_back(path);
    group.hours.push_back(run.hours);
    group.source_hours.push_back(run.source_hours);
  }
  if (by_key.empty()) refuse_metric(metric, runs);
  std::vector<Group> groups;
  groups.reserve(by_key.size());
  for (auto& entry : by_key) groups.push_back(std::move(entry.second));
  return groups;
}

}  // namespace bricks
