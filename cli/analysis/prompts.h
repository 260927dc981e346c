#pragma once

#include "cli/analysis/analysis.h"
#include "rl/agents/prompted.h"

namespace bricks {

// What `routing` and `prompt` share. Calls `visit` with the model set to each prompt in turn: a behaviour's own, or
// for a run of stage 1 those of --prompt, or else those of its data.
void for_each_prompt(const SavedRun& run, const Request& request,
                     const std::function<void(const std::string& prompt, const PromptedModel& model)>& visit);

}  // namespace bricks
