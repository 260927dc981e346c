#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "envs/environment.h"

namespace bricks {

enum class TaskKind : uint8_t {
  built_in,    // "walker_walk"
  registered,  // By register_task.
  model,       // "robot.xml": a user's MuJoCo model.
  gym,         // "gym:CartPole-v1", or "gym:module:ID".
};

inline constexpr int kDefaultTimeLimit = 1000;  // Simulator steps, for a task that has no limit of its own.

struct TaskName {
  std::string name;         // "walker_walk"
  std::string description;  // One line.
};

struct ModelOptions {
  std::string reward = "reward";  // The sensor whose first value is the reward.
  std::string terminal = {};      // A sensor that ends the episode with a first value above 0.
  std::string plugin = {};        // A shared library that gives both instead; see envs/model/plugin.h.
  std::string camera = {};        // By default the first that watches the robot, or else "auto".
  double control_step = 0.02;     // Seconds; rounded to whole physics steps.
  double reset_noise = 0.01;      // The half-width of uniform noise on the first positions and velocities.
};

// The interpreter belongs to the machine, not to a run: it is $BRICKS_PYTHON, or python3.
struct GymOptions {
  std::string arguments = {};  // For gymnasium.make, as in Python: "g=9.81, continuous=True".
  double timeout = 120;        // Seconds to wait for an answer.
};

struct EnvironmentOptions {
  uint64_t seed = 0;
  int frame_size = 64;
  int action_repeat = 2;
  bool renders = true;  // If not, the spec's frame size is 0 and frames are empty.
  int time_limit = 0;   // Of a model or a Gymnasium task, in simulator steps; 0 for its own or the default.
  ModelOptions model = {};
  GymOptions gym = {};
};

using TaskFactory = std::function<std::unique_ptr<Environment>(const EnvironmentOptions& options)>;

// Adds an environment of your own to the tasks. Call it before starting any thread. Throws InputError if the name is
// taken.
void register_task(const std::string& name, const std::string& description, TaskFactory factory);

// The built-in tasks, then the registered ones.
std::vector<TaskName> task_names();

// Throws InputError, suggesting the nearest name, unless this names a task. It opens no file and starts no Python, so
// that a run's settings can be read on any machine.
TaskKind expect_task(const std::string& name);

// The settings whose defaults differ for this task, such as {"action_repeat", "1"}.
std::map<std::string, std::string> task_defaults(const std::string& name);

// What a task offers an agent unless asked for something else. A Gymnasium task offers its own observation, though it
// can also be asked to render; it and a registered task are made once to find out.
struct Senses {
  bool pixels = false, state = false;
};
Senses default_senses(const std::string& name, const EnvironmentOptions& options = {});

// Throws InputError for an unknown name or an option out of range. Environments of one task share its compiled model
// and textures, so only the first takes time to make; but lift and the arena compile a model for each episode.
std::unique_ptr<Environment> make_environment(const std::string& name, const EnvironmentOptions& options = {});

}  // namespace bricks
