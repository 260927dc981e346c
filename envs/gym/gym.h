#pragma once

#include "envs/tasks.h"

namespace bricks {

// The Gymnasium environment of that id, in a Python process of its own. Throws InputError, here or from the first
// call of spec(), if it cannot be made or its spaces do not suit an agent.
std::unique_ptr<Environment> gym_environment(const std::string& id, const EnvironmentOptions& options);

// What its observation space holds.
Senses gym_senses(const std::string& id, EnvironmentOptions options);

}  // namespace bricks
