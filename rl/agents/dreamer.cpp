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
  return
      [=](const Spaces& spaces, int64_t seed) { return std::make_unique<Dreamer>(make_world, config, spaces, seed); };
}

Update Dreamer::learn(const Batch& batch, const RandomKey& key) {
  Update update;
  const Observation seen =
      world().observe(world().blank(batch.sequences()), batch.starting_afresh(), updates().value(), key.derive(0));
  const Tensor world_loss = total(seen.losses);
  descend(world_optimizer_, world_loss, "world_model", update);
  const ImaginedReward reward = learn_reward(seen, batch, update);
  behaviour().update_slow_critic();

  // Imagination runs on the new weights, from states that the old ones inferred.
  const Lesson lesson =
      behaviour().imagine(world(), as_starts(seen.states, config_.start_stride), key.derive(1), reward);
  const Tensor actor_loss = mean(lesson.actor_loss), critic_loss = mean(lesson.critic_loss);
  const Tensor begun = updates().value() >= static_cast<float>(config_.behaviour_delay);
  descend(actor_optimizer_, begun * actor_loss, "actor", update);
  descend(critic_optimizer_, begun * critic_loss, "critic", update);

  add_all(update.metrics, loss_metrics(seen.losses));
  add_all(update.metrics, {{"world_model", world_loss}, {"actor", actor_loss}, {"critic", critic_loss}}, "loss/");
  report(seen.metrics, seen.traces, update);
  report(lesson.metrics, lesson.traces, update);
  return update;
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
