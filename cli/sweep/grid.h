#pragma once

#include <filesystem>

#include "rl/settings.h"

namespace bricks {

using Axes = std::map<std::string, std::vector<std::string>>;  // The values to try, by setting.

// Every combination of some axes, trained from scratch or started from each run of earlier experiments. Those that
// share a name are the parts of one.
struct Experiment {
  std::string name;
  Axes axes = {};
  std::vector<std::string> from = {};        // Those earlier experiments.
  std::vector<std::string> from_tasks = {};  // Which of their tasks; empty for all.
  std::string folder = {};                   // Within the sweep's, for its runs.
};

struct Grid {
  Axes shared = {};  // For the experiments that do not have these axes themselves.
  std::vector<Experiment> experiments = {};

  void replace(const Axes& axes);  // Wherever they are.
};

Grid read_grid(const std::filesystem::path& path);       // Or a name, such as "paper", that is built in from sweeps/.
Axes parse_axes(const std::vector<std::string>& words);  // --seed 0 1 2 --batch=8

struct Job {
  std::string name;                // Its folder within the sweep's: "dreamer,batch=8/walker_walk/seed-0".
  SettingTexts given;              // The options of its `bricks train`.
  SettingTexts resolved;           // Every setting.
  std::vector<size_t> after = {};  // The earlier jobs whose folders its settings name; ascending.
};

// The jobs of the experiments named in `only`, or else of all, with those that they need, for a sweep in `folder`. A
// job that several experiments share comes once. Checks every job's settings, and throws InputError.
std::vector<Job> expand(const Grid& grid, const std::filesystem::path& folder,
                        const std::vector<std::string>& only = {});

}  // namespace bricks
