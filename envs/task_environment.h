#pragma once

#include "envs/task.h"
#include "envs/tasks.h"

namespace bricks {

// Plays a task on MuJoCo and draws it. The options must be in range.
std::unique_ptr<Environment> task_environment(Task task, const EnvironmentOptions& options);

}  // namespace bricks
