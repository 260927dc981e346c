#pragma once

#include <string>

#include "envs/assets.h"

namespace bricks {

// Adds a camera named "auto", unless there is one, that has the robot in view in every pose. The robot is the tree of
// bodies with the most joints; the camera follows it if it can travel without limit. `model` is the compiled `spec`.
void add_automatic_camera(mjSpec& spec, const mjModel& model);

// Throws InputError if there is no camera of that name, or it cannot be drawn from.
int named_camera(const mjModel& model, const std::string& name);

// The first camera that keeps watching the robot from outside and shows it at the start. "auto" comes last.
int default_camera(const Assets& assets);

}  // namespace bricks
