#pragma once

#include "cli/commands.h"
#include "rl/trainer.h"

namespace bricks {

// Gives a new agent what it inherits from another run, and returns what the result should say of that.
using Inheritance = std::function<Json(const Agent& agent)>;

// What `train` and `transfer` share: creates the run folder and trains in it.
Reply start_run(const Request& request, const RunConfig& config, const Inheritance& inherit = {});

}  // namespace bricks
