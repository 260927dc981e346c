#include "cli/analysis/prompts.h"

#include <fmt/core.h>

#include "rl/language/pretrained_run.h"

namespace bricks {

void for_each_prompt(const SavedRun& run, const Request& request,
                     const std::function<void(const std::string& prompt, const PromptedModel& model)>& visit) {
  const PromptedAgent& agent = as_prompted(*run.agent, run.config.agent, request.topic);
  std::vector<std::string> prompts = request.analysis.prompts;
  if (agent.config().stage == TrainingStage::behaviour) {
    if (prompts.empty()) return visit(run.config.settings.given("prompt").value_or(""), agent.model());
    throw InputError(fmt::format("A behaviour has one prompt; for others, analyse its source, {}.",
                                 run.config.settings.given("from").value_or("")));
  }
  const Lexicon lexicon = PretrainedRun(RunFolder{request.folder}).lexicon();
  if (prompts.empty()) prompts = lexicon.prompts();
  if (prompts.empty()) throw InputError("This run's data had no captions; give one or more with --prompt.");
  for (const std::string& prompt : prompts) {
    agent.set_prompt(lexicon.embed(prompt), lexicon);
    visit(prompt, agent.model());
  }
}

}  // namespace bricks
