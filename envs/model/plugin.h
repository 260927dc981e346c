#pragma once

// What a reward plug-in defines, in C or C++. docs/your-own.md has an example.

#include <mujoco/mujoco.h>

#ifdef __cplusplus
extern "C" {
#endif

// The reward for the simulator step just taken. Setting *is_terminal, which starts at 0, ends the episode. Several
// threads call this at once, and a resumed run knows only the simulation's state, so it must keep nothing of its own.
// Positions, velocities and contacts are those after the step. Their forces are not yet solved, so read forces from
// sensors, which describe the step, and never from mj_contactForce.
double bricks_reward(const mjModel* model, const mjData* data, int* is_terminal);

#ifdef __cplusplus
}
#endif
