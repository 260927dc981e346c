#include "envs/task.h"

#include <fmt/format.h>

#include "envs/scenes/balls.h"
#include "envs/scenes/lift.h"

namespace bricks {

void Task::start_episode(Physics& physics, RandomStream& random) const {
  physics.clear();
  randomize(physics, random);
  if (domain.settling_steps > 0) {
    // No refresh first: dm_control starts this from quantities computed for the initial pose, and it shows.
    physics.step(domain.settling_steps);
    physics.data().time = 0;
  }
  physics.evaluate_unpowered();
}

const std::vector<Task>& all_tasks() {
  static const std::vector<Task> tasks = [] {
    std::vector<Task> all = suite_tasks();
    for (Task& task : genrl_tasks()) all.push_back(std::move(task));
    for (Task& task : lift_tasks()) all.push_back(std::move(task));
    all.push_back(balls_task());
    return all;
  }();
  return tasks;
}

const Task& find_task(const std::string& name) {
  for (const Task& task : all_tasks()) {
    if (task.name == name) return task;
  }
  throw Error(fmt::format("{:?} is not a built-in task.", name));
}

}  // namespace bricks
