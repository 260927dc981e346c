#pragma once

#include "envs/task.h"
#include "envs/tasks.h"

namespace bricks {

// The task that a user's MuJoCo file and the options describe. Throws InputError if they do not make one.
Task model_task(const std::string& path, const EnvironmentOptions& options);

}  // namespace bricks
