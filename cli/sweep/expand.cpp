// From a grid to its jobs and their folders.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "cli/run_identity.h"
#include "cli/sweep/grid.h"
#include "rl/agents/bricks_wm.h"
#include "rl/language/pretrained_run.h"
#include "rl/transfer.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostJobs = 100'000;  // In one experiment.
constexpr size_t kLongestName = 160;   // File systems take 255 bytes.

std::vector<SettingTexts> combinations(const Axes& axes, const SettingTexts& base = {}) {
  std::vector<SettingTexts> all{base};
  for (const auto& [name, values] : axes) {
    if (all.size() * values.size() > kMostJobs) throw InputError(fmt::format("it has over {} jobs", kMostJobs));
    std::vector<SettingTexts> longer;
    for (const SettingTexts& settings : all) {
      for (const std::string& value : values) longer.emplace_back(settings)[name] = value;
    }
    all = std::move(longer);
  }
  return all;
}

// "dreamer,batch=8". It depends on the job alone, so a grid can grow and still find its runs. The budget is left out,
// so that raising it resumes them. Text that a file name cannot hold gives way to a hash (FNV-1a).
std::string folder_name(std::string name, const SettingTexts& settings) {
  for (const auto& [setting, value] : settings) {
    if (names_variant(setting) && setting != "steps") name += fmt::format(",{}={}", setting, value);
  }
  std::string plain = name.substr(0, kLongestName);
  for (char& letter : plain) {
    const bool is_kept = std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
                         std::string_view(".,=+-").find(letter) != std::string_view::npos;
    if (!is_kept) letter = '_';
  }
  if (plain == name) return name;
  uint32_t hash = 2166136261;
  for (const unsigned char letter : name) hash = (hash ^ letter) * 16777619;
  return fmt::format("{}-{:08x}", plain, hash);
}

// Each stage has its own value of it.
bool belongs_to_stage(const std::string& setting) {
  return setting == "steps" || setting == "offline.updates" || setting == "adapter" || setting == "prompt";
}

// `train --from` does not take it from the source, but a sweep's jobs should agree on it.
bool is_left_behind(const std::string& setting) {
  return is_incidental(setting) || setting == "precision" || setting == "eval.final_episodes";
}

// "data": "@walker" is a folder within the sweep's.
bool names_jobs(const std::string& setting, const std::string& value) {
  return value.starts_with('@') && (setting == "data" || setting == "from" || setting == kSourcePath);
}

// So that a name does not depend on where the sweep lies.
SettingTexts as_written(SettingTexts settings, const SettingTexts& written) {
  for (const auto& [name, value] : written) {
    if (names_jobs(name, value) && settings.contains(name)) settings[name] = value;
  }
  return settings;
}

class Expansion {
 public:
  Expansion(const Grid& grid, const fs::path& folder) : grid_(grid), folder_(fs::absolute(folder)) {}

  void add(const Experiment& experiment) {
    const std::vector<size_t> added = experiment.from.empty() ? add_fresh(experiment) : add_followers(experiment);
    members_[experiment.name].insert(added.begin(), added.end());
  }

  const std::set<size_t>& members(const std::string& experiment) const {
    if (members_.contains(experiment)) return members_.at(experiment);
    std::vector<std::string> names;
    names.reserve(members_.size());
    for (const auto& entry : members_) names.push_back(entry.first);
    throw_unknown_name("experiment", experiment, names);
  }

  std::vector<Job> select(const std::vector<std::string>& experiments) && {
    if (experiments.empty()) return std::move(jobs_);
    std::set<size_t> wanted;
    for (const std::string& experiment : experiments) wanted.merge(std::set(members(experiment)));
    for (size_t index = jobs_.size(); index-- > 0;) {
      if (wanted.contains(index)) wanted.insert(jobs_[index].after.begin(), jobs_[index].after.end());
    }
    std::vector<Job> selected;
    std::map<size_t, size_t> places;
    for (const size_t index : wanted) {
      places[index] = selected.size();
      for (size_t& earlier : selected.emplace_back(jobs_[index]).after) earlier = places.at(earlier);
    }
    return selected;
  }

 private:
  std::vector<size_t> add_fresh(const Experiment& experiment) {
    const std::string& folder = experiment.folder;
    if (folder_name(folder, {}) != folder || folder.starts_with('.')) {
      throw InputError(fmt::format(R"("folder" cannot be {:?}; give one name of letters, digits, - and _)", folder));
    }
    Axes axes = experiment.axes;
    axes.insert(grid_.shared.begin(), grid_.shared.end());
    std::vector<size_t> added;
    for (const SettingTexts& written : combinations(axes)) added.push_back(add_training(written, folder));
    return added;
  }

  // They start from their source's settings, so that seeds and sizes pair up.
  std::vector<size_t> add_followers(const Experiment& experiment) {
    std::vector<size_t> added;
    for (const Job& source : sources_of(experiment)) {
      const bool is_transfer = source.resolved.at("agent") == kBricksAgent;
      Axes axes = experiment.axes;
      for (const auto& axis : grid_.shared) {
        if (axis.first == "task" || (!is_transfer && belongs_to_stage(axis.first))) axes.insert(axis);
      }
      SettingTexts base = source.given;
      if (!is_transfer) std::erase_if(base, [](const auto& entry) { return !is_left_behind(entry.first); });
      for (const SettingTexts& written : combinations(axes, base)) {
        if (!is_transfer) {
          added.push_back(add_stage(written, source));
        } else if (written.contains("task") && written.at("task") != source.resolved.at("task")) {
          added.push_back(add_transfer(written, source));
        }
      }
    }
    return added;
  }

  // Baselines that have nothing to hand on are passed over.
  std::vector<Job> sources_of(const Experiment& experiment) const {
    const std::vector<std::string>& tasks = experiment.from_tasks;
    for (const std::string& task : tasks) RunConfig(SettingTexts{{"task", task}});
    std::vector<Job> sources;
    for (const std::string& earlier : experiment.from) {
      for (const size_t index : members(earlier)) {
        const Job& job = jobs_[index];
        if (job.given.contains(kSourcePath)) {
          throw InputError(fmt::format("{:?} is a transfer itself; name its source", earlier));
        }
        const bool is_named = tasks.empty() || std::ranges::count(tasks, job.resolved.at("task")) > 0;
        const bool hands_on = job.resolved.at("agent") == kBricksAgent || job.resolved.contains("from");
        if (is_named && hands_on) sources.push_back(job);
      }
    }
    return sources;
  }

  size_t add_training(const SettingTexts& written, const fs::path& folder) {
    if (written.contains(kSourcePath) || written.contains(kSourceTask)) {
      throw InputError(R"(the sweep sets each transfer's source; use --transfer-to, or "from" in a grid file)");
    }
    Job job = locate(written);
    const RunFolder model{job.given.contains("from") ? job.given.at("from") : ""};  // One that exists already.
    if (!model.path.empty()) model.expect_run();
    const RunConfig config(model.path.empty() ? job.given
                                              : inherited_settings(read_settings(model.config()), job.given));
    SettingTexts chosen = as_written(chosen_settings(config), written);
    if (!model.path.empty()) std::erase_if(chosen, [&](const auto& entry) { return !written.contains(entry.first); });
    job.name =
        folder / folder_name(config.agent, chosen) / folder_name(config.task, {}) / fmt::format("seed-{}", config.seed);
    job.resolved = resolved_settings(config);
    return add_job(job);
  }

  size_t add_transfer(SettingTexts written, const Job& source) {
    written[kSourcePath] = "@" + source.name;
    const Job job = locate(written);
    // It has the source's sizes already, but another ablation would lose the interface's scale.
    const SettingTexts handed_on{{"loss.interface", source.resolved.at("loss.interface")}};
    const Background background{job.given.at(kSourcePath), kBricksAgent, source.resolved.at("task"), 0, handed_on, {}};
    const RunConfig config(transfer_settings(background, job.given));
    for (const auto& [name, value] : resolved_settings(config)) {
      if (!is_architecture(name) || !departs(source, name, value)) continue;
      throw InputError(fmt::format("a transfer keeps its source's {}; set it on the source", name));
    }
    return add_follower(job, config, written, source);
  }

  size_t add_stage(SettingTexts written, const Job& source) {
    if (written.contains("adapter") && !bodies_.contains(source.resolved.at("task"))) {
      bodies_[source.resolved.at("task")] = RunConfig(source.resolved).environment_factory(0);
    }
    written["from"] = "@" + source.name;
    const Job job = locate(written);
    return add_follower(job, RunConfig(inherited_settings(source.resolved, job.given)), written, source);
  }

  static bool departs(const Job& source, const std::string& name, const std::string& value) {
    return !source.resolved.contains(name) || source.resolved.at(name) != value;
  }

  // Beside its source, and named for where it departs from it: "walker_walk-to-walker_run,ablation=rbg".
  size_t add_follower(Job job, const RunConfig& config, const SettingTexts& written, const Job& source) {
    const SettingTexts chosen = chosen_settings(config);
    job.resolved = resolved_settings(config);
    SettingTexts own;
    for (const auto& [name, value] : job.resolved) {
      const bool is_named =
          written.contains("from") && belongs_to_stage(name)
              ? chosen.contains(name)
              : departs(source, name, value) && (chosen.contains(name) || source.given.contains(name));
      if (is_named && written.contains(name) && name != "from") own[name] = value;
    }
    const fs::path route = fs::path(source.name).parent_path();
    job.name = route.parent_path() /
               folder_name(route.filename().string() + "-to-" + config.task, as_written(own, written)) /
               fmt::format("seed-{}", config.seed);
    return add_job(job);
  }

  // A job whose options have the folders of other jobs spelt out, and that waits for those jobs.
  Job locate(const SettingTexts& written) {
    Job job{.name = {}, .given = written, .resolved = {}};
    std::set<size_t> after;
    for (auto& [name, value] : job.given) {
      if (!names_jobs(name, value)) continue;
      const fs::path within = (fs::path(value.substr(1)) / "").lexically_normal().parent_path();
      const auto jobs = jobs_within_.find(within);
      if (jobs == jobs_within_.end()) {
        throw InputError(fmt::format(R"({} is {:?}, and no earlier job lies there; give its experiment that "folder")",
                                     name, value));
      }
      after.insert(jobs->second.begin(), jobs->second.end());
      read_folders_.insert(within);
      value = (folder_ / within).lexically_normal();
    }
    job.after.assign(after.begin(), after.end());
    return job;
  }

  size_t add_job(const Job& job) {
    if (const auto twin = jobs_within_.find(job.name); twin != jobs_within_.end()) {
      const SettingTexts& earlier = jobs_[twin->second[0]].resolved;
      if (earlier == job.resolved) return twin->second[0];
      throw InputError(fmt::format("two jobs would share the folder {}; give {} one value", job.name,
                                   std::ranges::mismatch(earlier, job.resolved).in1->first));
    }
    for (fs::path folder = job.name; !folder.empty(); folder = folder.parent_path()) {
      if (read_folders_.contains(folder)) {
        throw InputError(
            fmt::format(R"({} would add to {}, which a job reads; move it up, or give it another "folder")", job.name,
                        folder.string()));
      }
      jobs_within_[folder].push_back(jobs_.size());
    }
    jobs_.push_back(job);
    return jobs_.size() - 1;
  }

  const Grid& grid_;
  fs::path folder_;
  std::vector<Job> jobs_;
  std::map<fs::path, std::vector<size_t>> jobs_within_;  // Each job's own folder, and all that lie above it.
  std::set<fs::path> read_folders_;
  std::map<std::string, std::set<size_t>> members_;
  // Each job with an adapter asks for its source's actions. While one of these lives, that loads no model.
  std::map<std::string, std::unique_ptr<Environment>> bodies_;
};

}  // namespace

std::vector<Job> expand(const Grid& grid, const fs::path& folder, const std::vector<std::string>& only) {
  Expansion expansion(grid, folder);
  for (const Experiment& experiment : grid.experiments) {
    try {
      expansion.add(experiment);
    } catch (const InputError& error) {
      throw InputError(fmt::format("in experiment {:?}: {}", experiment.name, error.what()));
    }
  }
  // The command line may narrow a file's grid until some of its transfers have no source, which is no mistake.
  const bool has_followers = std::ranges::any_of(grid.experiments, [&](const Experiment& experiment) {
    return !experiment.from.empty() && !expansion.members(experiment.name).empty();
  });
  for (const Experiment& experiment : grid.experiments) {
    const bool is_named = std::ranges::count(only, experiment.name) > 0;
    if (!expansion.members(experiment.name).empty() || !(is_named || (only.empty() && !has_followers))) continue;
    throw InputError(
        fmt::format("experiment {:?} has no jobs: it needs a {} source and another task, or a source whose "
                    "agent takes --from",
                    experiment.name, kBricksAgent));
  }
  return std::move(expansion).select(only);
}

}  // namespace bricks
