#pragma once

#include "rl/agents/latent_agent.h"
#include "rl/language/lexicon.h"
#include "wm/language/model.h"

namespace bricks {

// A run does one of the two.
enum class TrainingStage : bool {
  world_model,  // Stage 1: the model and its links to language, from recorded episodes.
  behaviour,    // Stage 2: a policy for one prompt, inside that model.
};

struct PromptedConfig {
  TrainingStage stage = TrainingStage::world_model;
  GroundingConfig grounding;
  PromptedModelConfig model;
  ActorCriticConfig behaviour;
  Adam::Config world_optimizer, actor_optimizer, critic_optimizer;
  size_t embedded_episodes = 0;  // Of each folder; 0 for all.
  double random_routes = 0;      // The share of sequences that are routed by a caption drawn at random.
  int64_t start_stride = 1;      // Imagination starts from one row in this many.
  bool is_data_free = false;
};

// ModularAgent, GenRL and WM-CLIP: agents whose only reward is how well what they imagine fits a prompt.
class PromptedAgent final : public LatentAgent {
 public:
  PromptedAgent(const PromptedConfig& config, const Spaces& spaces, int64_t seed);

  ReplayLayout replay_layout() const override;
  // In stage 1, embeds the episodes and keeps the lexicon under "language/". A saved one is not fitted again.
  Annotator study(const Dataset& dataset, const NamedArrays& saved) override;

  const PromptedConfig& config() const { return config_; }
  const PromptedModel& model() const { return static_cast<const PromptedModel&>(world()); }

  // Throws InputError for text, if the model has no way from text to clips.
  void set_prompt(const EmbeddedPrompt& prompt, const Lexicon& lexicon) const;

 private:
  Update learn(const Batch& batch, const RandomKey& key) override;
  Update learn_world_model(const Batch& batch, const RandomKey& key);
  Update learn_behaviour(const Batch& batch, const RandomKey& key);
  Batch with_captions(Batch batch, const RandomKey& key) const;
  State invent_starts(int64_t count, const RandomKey& key) const;

  PromptedConfig config_;
  int64_t seed_;
  Variable captions_, caption_count_;  // Lexicon::table() with room to spare, and its rows.
  std::optional<Adam> world_optimizer_, actor_optimizer_, critic_optimizer_;
};

inline constexpr const char* kLexiconScope = "language";
NamedArrays saved_lexicon(const NamedArrays& checkpoint);  // Empty if it has none.

// Throws InputError, naming `purpose`, unless the agent is one of these.
const PromptedAgent& as_prompted(const Agent& agent, const std::string& name, const std::string& purpose);

}  // namespace bricks
