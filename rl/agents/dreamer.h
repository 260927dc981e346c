#pragma once

#include "rl/agents/latent_agent.h"
#include "wm/dreamer/model.h"

namespace bricks {

struct DreamerConfig {
  ActorCriticConfig behaviour;
  Adam::Config world_optimizer, actor_optimizer, critic_optimizer;
  int64_t start_stride = 1;     // Imagination starts from one row in this many.
  int64_t behaviour_delay = 0;  // Updates before the actor and the critic begin to learn.
};

// Declares the world model of the 2023 recipe, for what the run observes.
DreamerModelConfig declare_dreamer_model(Settings& settings);
// Declares how a world model and its behaviour are trained in the 2023 recipe.
DreamerConfig declare_dreamer_training(Settings& settings, const MlpConfig& trunk, const Bins& bins);

// DreamerV3's update of 2023, around any world model: three optimisers, one after the other.
class Dreamer : public LatentAgent {
 public:
  Dreamer(const WorldModelFactory& make_world, const DreamerConfig& config, const Spaces& spaces, int64_t seed);

  static AgentFactory factory(const WorldModelFactory& make_world, const DreamerConfig& config);

 protected:
  Observation learn_world(const Batch& batch, const RandomKey& key, Update& update) const {
    return train_world(world_optimizer_, batch, key, update);
  }
  State starts_in(const State& states) const { return as_starts(states, config_.start_stride); }

 private:
  Update learn(const Batch& batch, const RandomKey& key) override;
  // What the actor and the critic learn from. It runs on the world model's new weights, from states that the old ones
  // inferred. An agent that dreams of other rewards, or from other starts, overrides this.
  virtual Lesson dream(const Observation& seen, const Batch& batch, const RandomKey& key, Update& update) const;

  DreamerConfig config_;
  Adam world_optimizer_, actor_optimizer_, critic_optimizer_;
};

}  // namespace bricks
