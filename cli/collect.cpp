#include "rl/collect.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <numeric>

#include "cli/run_identity.h"
#include "cli/saved_run.h"
#include "cli/session.h"
#include "envs/tasks.h"
#include "rl/dataset.h"
#include "rl/progress.h"
#include "tensor/io/npz.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

constexpr int kDefaultEpisodes = 100;

void create_episode_folder(const fs::path& folder) {
  expect_writable(folder, "episodes");
  if (fs::exists(folder) && !episode_files(folder).empty()) {
    throw InputError(
        fmt::format("{} already holds episodes; choose another --out. --data reads the folders within a "
                    "folder too, so collections can be combined.",
                    folder.string()));
  }
  fs::create_directories(folder);
}

// What `train` needs in order to take the episodes.
std::string training_options(const RunConfig& config, const EnvironmentSpec& spec) {
  std::string task = shell_word(config.task);
  for (const auto& [name, value] : chosen_settings(config)) {
    if (is_task_option(name)) task += fmt::format(" --{} {}", name, shell_word(value));
  }
  return fmt::format(
      "--task {} {} --action_repeat {}", task,
      spec.frame_size > 0 ? fmt::format("--frame_size {}", spec.frame_size) : "--agent dreamer --observation state",
      spec.action_repeat);
}

// `player` is a ScriptFactory, or an Agent and its noise.
template <class Player, class... Noise>
Reply record(const Request& request, const RunConfig& config, const Player& player, Noise... noise) {
  const EnvironmentSpec spec = config.environment_factory(0)->spec();
  create_episode_folder(request.folder);
  const int episodes = request.episodes.value_or(kDefaultEpisodes);
  std::vector<double> returns(episodes);
  std::mutex mutex;
  ProgressBar bar;
  Progress progress{.step = 0, .budget = episodes, .score = {}, .steps_per_second = {}, .unit = "episodes"};
  const EpisodeSink keep = [&](int64_t number, const Rows& rows) {
    const NamedArrays stacked = stack_rows(rows);
    write_npz(request.folder / episode_name(number, std::ssize(rows)), stacked);
    const std::lock_guard lock(mutex);
    progress.score = returns[number] = total_reward(stacked);
    progress.steps_per_second = static_cast<double>(++progress.step) / request.since_start.seconds();
    bar.show(progress);
  };
  collect(config, player, episodes, keep, noise...);

  const double mean_return = std::reduce(returns.begin(), returns.end()) / episodes;
  return {.json = {{"folder", request.folder.string()},
                   {"task", config.task},
                   {"policy", request.policy},
                   {"episodes", episodes},
                   {"frame_size", spec.frame_size},
                   {"returns", returns},
                   {"mean_return", mean_return},
                   {"seconds", request.since_start.seconds()}},
          .text = fmt::format(
              "Recorded {0} episode{1} of {2} in {3}, with a mean return of {4:.1f}.\nLearn from them with: "
              "bricks train {5} --data {6} --out DIR\n",
              episodes, episodes == 1 ? "" : "s", config.task, duration_text(request.since_start.seconds()),
              mean_return, training_options(config, spec), shell_word(request.folder))};
}

}  // namespace

Reply collect_command(const Request& request) {
  if (std::ranges::count(script_names(), request.policy) > 0) {
    if (!request.settings.contains("task")) throw InputError("Name the task with --task; see `bricks list tasks`.");
    if (request.noise) throw InputError("--noise is for a trained run's policy; leave it out, or give a run folder.");
    SettingTexts settings = request.settings;
    // No agent acts, but one lends its defaults, and this one takes whatever a task offers.
    if (expect_task(settings["task"]) != TaskKind::built_in) settings.try_emplace("agent", "dreamer");
    const RunConfig config(settings);
    return record(request, config, find_script(request.policy, config.task));
  }
  if (std::error_code unreachable; !fs::exists(request.policy, unreachable)) {
    throw InputError(fmt::format("--policy cannot be {:?}; give {} or a run folder.", request.policy,
                                 fmt::join(script_names(), ", ")));
  }
  SettingTexts overrides = request.settings;
  const RunFolder folder{request.policy};
  folder.expect_run();
  // Whatever this agent observes, the next may need frames. Gymnasium draws them only with further packages.
  if (expect_task(read_settings(folder.config(), overrides)["task"]) != TaskKind::gym) overrides["render"] = "true";
  const SavedRun run(folder, overrides);
  return record(request, run.config, *run.agent, request.noise.value_or(0));
}

}  // namespace bricks
