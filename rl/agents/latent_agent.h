#pragma once

#include "nn/optimizers.h"
#include "rl/actor_critic.h"
#include "rl/agent.h"

namespace bricks {

using WorldModelFactory = std::function<std::unique_ptr<WorldModel>(const Scope& scope, const Spaces& spaces)>;

// For a Model(scope, config, spaces), or one of pixels alone: Model(scope, config, frame_size, actions).
template <class Model, class Config>
WorldModelFactory world_model_factory(const Config& config) {
  return [config](const Scope& scope, const Spaces& spaces) {
    if constexpr (std::is_constructible_v<Model, Scope, Config, Spaces>) {
      return std::make_unique<Model>(scope, config, spaces);
    } else {
      return std::make_unique<Model>(scope, config, spaces.frame_size, spaces.actions);
    }
  };
}

// An agent that tracks a world model's state and acts on it with an actor-critic. How they learn is left open.
class LatentAgent : public Agent {
 public:
  NamedArrays initial_state(int64_t environments) const override;
  Decision act(const NamedTensors& state, const Percept& seen, const Tensor& is_first, const RandomKey& key,
               Mode mode) const override;
  NamedTensors predict(const Batch& batch, int64_t context, const RandomKey& key) const override;
  ReplayLayout replay_layout() const override { return {.stored = {}, .observed = spaces_.observed}; }

  const WorldModel& world() const { return *world_; }

 protected:
  LatentAgent(const WorldModelFactory& make_world, const ActorCriticConfig& behaviour, const Spaces& spaces,
              int64_t seed);

  const Spaces& spaces() const { return spaces_; }
  const ActorCritic& behaviour() const { return behaviour_; }

  // [T, B, ...] -> [T / stride B, ...]: every `stride`-th row, counting back from the last, which has seen the most.
  static State as_starts(const State& states, int64_t stride = 1);
  // One step on the world model's losses, for sequences that start afresh. What it gives is from before that step.
  Observation train_world(const Optimizer& optimizer, const Batch& batch, const RandomKey& key, Update& update) const;
  // One step each for the actor and the critic. `scale` multiplies their gradients.
  static void train_behaviour(const Optimizer& actor, const Optimizer& critic, const Lesson& lesson, Update& update,
                              const Tensor& scale = 1.f);
  static void report(const NamedTensors& metrics, const NamedTensors& traces, Update& update);

 private:
  Spaces spaces_;
  std::unique_ptr<WorldModel> world_;
  ActorCritic behaviour_;
};

}  // namespace bricks
