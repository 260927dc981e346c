#include "cli/compare/groups.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cli/compare/runs.h"
#include "cli/run_report.h"
#include "rl/metrics.h"
#include "tensor/error.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

// A setting, and the runs among which it is compared: those of one agent. Each body has its own data, which is no
// variant.
using Peers = std::tuple<std::string, std::string, std::string, std::string, int>;

Peers peers_of(const std::string& name, const FoundRun& run) {
  if (!name.ends_with("data")) return {name, run.setting("agent"), "", "", 0};
  return {name, run.setting("agent"), run.setting("task"), run.source, run.earlier_runs};
}

// Whether those runs differ in the setting.
bool sets_apart(const std::string& name, const FoundRun& run, const std::vector<FoundRun>& all) {
  if (name == "prompt") return true;  // It is not the task's own.
  // A source's setting that its followers all share is listed once, as theirs.
  bool differs = false, is_handed_on = name.starts_with("from.");
  for (const FoundRun& other : all) {
    if (peers_of(name, other) != peers_of(name, run)) continue;
    const std::string value = other.setting(name);
    if (value != run.setting(name)) differs = true;
    if (other.settings.contains(name) && value != other.setting(name.substr(name.find('.') + 1))) is_handed_on = false;
  }
  return differs && !is_handed_on;
}

// Leaving out defaults keeps names short, and merges no groups: where two runs first differ, one is off the default.
std::string variant_of(const FoundRun& run, const std::vector<FoundRun>& all, std::map<Peers, bool>& is_named) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : run.chosen) {
    const auto [answer, is_new] = is_named.try_emplace(peers_of(name, run));
    if (is_new) answer->second = sets_apart(name, run, all);
    if (!answer->second) continue;
    parts.push_back(name == "prompt" ? fmt::format("prompt={:?}", value) : fmt::format("{}={}", name, value));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

// Environments step together, so an evaluation comes up to one round of steps after it is due. It counts as on time,
// or else a run would have no value at its first evaluation's step, which may be its budget.
Series read_series(const FoundRun& run, const std::string& metric) {
  const MetricSeries logged = std::move(read_metrics(run.folder.metrics(), metric)[metric]);
  const double round = run.number("envs") * run.number("action_repeat");
  const double budget = run.number("steps"), period = run.number("eval.every");
  std::vector<double> steps(logged.steps.begin(), logged.steps.end()), values = logged.values;
  for (size_t index = 0; index < steps.size(); ++index) {
    double& step = steps[index];
    const double due = step >= budget || period == 0 ? budget : step - std::fmod(step, period);
    if (due > 0 && due <= step && step < due + round) step = due;
    if (index > 0 && step == 0) values[index - 1] = NAN;  // Offline lines are all at step 0, where the last one holds.
  }
  return {steps, values};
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
  std::map<Peers, bool> is_named;
  for (const FoundRun& run : runs) {
    const std::string path = run.folder.path.string(), seed = run.setting("seed");
    Series series = read_series(run, metric);
    if (series.steps().empty()) {
      notes.push_back(fmt::format("{} has no {} and is left out.", path, metric));
      continue;
    }
    const Group blank{.task = run.setting("task"),
                      .agent = run.setting("agent"),
                      .source = run.source,
                      .variant = variant_of(run, runs, is_named),
                      .budget = run.number("steps")};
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
