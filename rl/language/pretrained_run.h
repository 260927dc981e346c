#pragma once

#include "rl/agents/prompted.h"
#include "rl/run_config.h"
#include "rl/run_folder.h"

namespace bricks {

// The settings of a run that begins with the model of `source`, a run of stage 1: those `given`, and then the source's
// that still apply. Throws InputError if the two do not go together.
SettingTexts inherited_settings(const SettingTexts& source, SettingTexts given);

// A run of stage 1 as of its last checkpoint. The folder is only read.
class PretrainedRun {
 public:
  explicit PretrainedRun(const RunFolder& folder);  // Throws InputError.

  const SettingTexts& settings() const { return settings_; }
  int64_t updates() const;
  Lexicon lexicon() const;

  // Gives the world model's weights to an agent that was made from inherited_settings(). An agent in stage 1 is of
  // another body, and keeps its own weights on the actions.
  void hand_over(const PromptedAgent& agent) const;

 private:
  SettingTexts settings_;
  NamedArrays arrays_;
};

}  // namespace bricks
