#include "rl/agents/dreamer.h"

#include "rl/agents/agents.h"
#include "rl/agents/parts.h"

namespace bricks {

Dreamer::Dreamer(const WorldModelFactory& make_world, const DreamerConfig& config, const Spaces& spaces, int64_t seed)
    : LatentAgent(make_world, config.behaviour, spaces, seed),
      config_(config),
      world_optimizer_(optimizer_scope("world_model"), world_scope().parameters(), config.world_optimizer),
      actor_optimizer_(optimizer_scope("actor"), behaviour().actor_parameters(), config.actor_optimizer),
      critic_optimizer_(optimizer_scope("critic"), behaviour().critic_parameters(), config.critic_optimizer) {}

AgentFactory Dreamer::factory(const WorldModelFactory& make_world, const DreamerConfig& config) {
  return factory_of<Dreamer>(make_world, config);
}

Update Dreamer::learn(const Batch& batch, const RandomKey& key) {
  Update update;
  const Observation seen = learn_world(batch, key.derive(0), update);
  behaviour().update_slow_critic();
  const Lesson lesson = dream(seen, batch, key.derive(1), update);
  const Tensor has_begun = updates().value() >= static_cast<float>(config_.behaviour_delay);
  train_behaviour(actor_optimizer_, critic_optimizer_, lesson, update, has_begun);
  return update;
}

Lesson Dreamer::dream(const Observation& seen, const Batch&, const RandomKey& key, Update&) const {
  return behaviour().imagine(world(), starts_in(seen.states), key);
}

DreamerConfig declare_dreamer_training(Settings& settings, const MlpConfig& trunk, const Bins& bins) {
  return {.behaviour = declare_actor_critic(settings, trunk, bins),
          .world_optimizer = declare_adam(settings, "world_model", {1e-4, 1e-3}, 1e-8, 1000),
          .actor_optimizer = declare_adam(settings, "actor", {3e-5, 3e-4}, 1e-5, 100),
          .critic_optimizer = declare_adam(settings, "critic", {3e-5, 3e-4}, 1e-5, 100),
          .start_stride = declare_start_stride(settings)};
}

DreamerModelConfig declare_dreamer_model(Settings& settings) {
  replace_state_defaults(settings);
  const LayerStyle style = declare_style(settings, LayerStyle::Family::layer_norm);
  return {.codec = declare_codec(settings, style),
          .rssm = declare_rssm(settings, style),
          .outcomes = declare_outcomes(settings, style),
          .kl = declare_kl_balance(settings),
          .image_loss = ImageLoss::linear_decoder,
          .image_scale = declare_image_scale(settings),
          .state = declare_state_codec(settings, style)};
}

AgentFactory configure_dreamer(Settings& settings) {
  const DreamerModelConfig model = declare_dreamer_model(settings);
  return Dreamer::factory(world_model_factory<DreamerModel>(model),
                          declare_dreamer_training(settings, model.outcomes.trunk, model.outcomes.bins));
}

}  // namespace bricks
