#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "envs/physics.h"
#include "envs/random.h"

namespace bricks {

struct Assets;

// What the tasks of one body have in common.
struct Domain {
  std::string file;
  int substeps = 1;  // Physics steps in one control step.
  int camera = 0;
  int settling_steps = 0;  // Physics steps at zero control that end a reset.
  std::function<void(mjSpec&)> edit = {};
  std::function<std::vector<double>(const Physics&)> observe;

  int control_steps = 1000;               // In every episode.
  std::vector<std::string> objects = {};  // The bodies that are loose objects, and no part of the agent.
  // Adds what differs between episodes, such as an object's shape. The model is then compiled anew for each.
  std::function<void(mjSpec&, RandomStream&)> furnish = {};
  // Takes one control step under `actions` values in [-1, 1]. By default there is one for each actuator, which holds
  // it.
  std::function<void(Physics&, std::span<const double>)> controller = {};
  int actions = 0;
  std::shared_ptr<const Assets> assets = {};  // Keeps a model that had to be compiled to describe the task.
};

// Formulas over a simulation, with no state of its own.
struct Task {
  std::string name;
  std::string description;
  Domain domain;
  std::function<void(Physics&, RandomStream&)> randomize;  // Writes a start state into a cleared simulation.
  std::function<double(const Physics&)> reward;            // For the control step just taken.
  std::function<bool(const Physics&)> is_terminal = {};    // Never, by default.
  std::optional<int64_t> plugin_identity = {};             // A hash of the library that gives these two.

  void start_episode(Physics& physics, RandomStream& random) const;
};

const std::vector<Task>& suite_tasks();  // The Control Suite's.
std::vector<Task> genrl_tasks();         // Those that GenRL adds to it.
const std::vector<Task>& all_tasks();    // Those, and the scenes with loose objects.

// Throws if there is none of that name.
const Task& find_task(const std::string& name);

}  // namespace bricks
