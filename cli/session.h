#pragma once

#include "cli/commands.h"
#include "rl/training_loop.h"

namespace bricks {

// What `train` and `resume` share: announces the run, shows its progress, writes its report, and stops it with a
// checkpoint on a signal or at the time limit. The caller holds the folder's lock.
Reply run_session(const Request& request, Trainer& trainer, std::optional<Checkpoint> checkpoint);

std::string evaluation_text(const Evaluation& evaluation);  // "return 312.4 over 10 episodes, mask overlap 0.61"
// Adds its figures to the JSON, and its normalised scores, if the task has any, to the text as well.
void add_evaluation(const Evaluation& evaluation, const std::string& task, Reply& reply);
std::string next_stage_text(const RunFolder& folder);       // For a run without a policy.
std::string shell_word(const std::filesystem::path& path);  // Quoted if a shell would need it.

}  // namespace bricks
