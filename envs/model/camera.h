#pragma once

#include <mujoco/mujoco.h>

#include <string>

namespace bricks {

// Adds a camera named "auto", unless there is one, that has the robot in view in every pose. The robot is the tree of
// bodies with the most joints; the camera follows it if it can travel without limit. `model` is the compiled `spec`.
void add_automatic_camera(mjSpec& spec, const mjModel& model);

// The camera of that name or, for "", the first that keeps watching the robot from outside, or else "auto". Throws
// InputError if there is none or it cannot be drawn from.
int choose_camera(const mjModel& model, const std::string& name);

}  // namespace bricks
