#include "rl/agents/dlpwm.h"

#include "rl/agents/agents.h"
#include "rl/agents/latent_agent.h"

namespace bricks {
namespace {

// DLPWM (Ferraro et al., 2025): the particle world model, under DreamerV3's actor and critic.
class Dlpwm final : public LatentAgent {
 public:
  Dlpwm(const DlpwmConfig& config, const Spaces& spaces, int64_t seed)
      : LatentAgent(world_model_factory<ParticleModel>(config.model), config.behaviour, spaces, seed),
        config_(config),
        world_optimizer_(optimizer_scope("world_model"), world_scope().parameters(), config.world_optimizer),
        actor_optimizer_(optimizer_scope("actor"), behaviour().actor_parameters(), config.actor_optimizer),
        critic_optimizer_(optimizer_scope("critic"), behaviour().critic_parameters(), config.critic_optimizer) {}

  NamedArrays initial_state(int64_t environments) const override;
  Decision act(const NamedTensors& state, const Percept& seen, const Tensor& is_first, const RandomKey& key,
               Mode mode) const override;
  NamedTensors predict(const Batch& batch, int64_t context, const RandomKey& key) const override;

 private:
  Update learn(const Batch& batch, const RandomKey& key) override;
  Update learn_offline(const Batch& batch, const RandomKey& key) override;
  State learn_world(const Batch& batch, const RandomKey& key, Update& update) const;

  const ParticleModel& model() const { return static_cast<const ParticleModel&>(world()); }

  DlpwmConfig config_;
  Adam world_optimizer_, actor_optimizer_, critic_optimizer_;
};

// One step on the world model. Gives the posterior states.
State Dlpwm::learn_world(const Batch& batch, const RandomKey& key, Update& update) const {
  const Observation seen = world().observe({}, batch, updates().value(), key);
  const Tensor loss = total(seen.losses);
  descend(world_optimizer_, loss, "world_model", update);
  add_all(update.metrics, loss_metrics(seen.losses));
  update.metrics["loss/world_model"] = loss;
  report(seen.metrics, seen.traces, update);
  return seen.states;
}

Update Dlpwm::learn_offline(const Batch& batch, const RandomKey& key) {
  Update update;
  learn_world(batch, key.derive(0), update);
  return update;
}

Update Dlpwm::learn(const Batch& batch, const RandomKey& key) {
  Update update;
  const State states = learn_world(batch, key.derive(0), update);
  behaviour().update_slow_critic();

  // The dynamics have learned to go on from the last static frame and from later ones.
  const int64_t first = config_.model.bound.static_frames - 1;
  const auto late_rows = [&](const Tensor& rows) { return slice(rows, 0, first, batch.length()); };
  const Lesson lesson = behaviour().imagine(world(), as_starts(transformed(states, late_rows)), key.derive(1));
  const Tensor followed = flatten(late_rows(before_any_jump(batch.is_first)));
  const Tensor actor_loss = mean(followed * lesson.actor_loss), critic_loss = mean(followed * lesson.critic_loss);
  descend(actor_optimizer_, actor_loss, "actor", update);
  descend(critic_optimizer_, critic_loss, "critic", update);

  add_all(update.metrics, {{"actor", actor_loss}, {"critic", critic_loss}}, "loss/");
  report(lesson.metrics, lesson.traces, update);
  return update;
}

NamedArrays Dlpwm::initial_state(int64_t environments) const {
  NamedArrays state = LatentAgent::initial_state(environments);
  if (!config_.reanchor) return state;
  const int64_t rows = config_.model.context, side = spaces().frame_size;
  return {{"action", state.at("action")},
          {"recent/image", Array(DType::f32, {environments, rows, side, side, 3})},
          {"recent/action", Array(DType::f32, {environments, rows, spaces().actions})},
          {"recent/is_first", Array(DType::f32, {environments, rows})}};
}

// To re-anchor, the state is rebuilt from the recent frames as if an episode had started with the oldest.
Decision Dlpwm::act(const NamedTensors& state, const Percept& seen, const Tensor& is_first, const RandomKey& key,
                    Mode mode) const {
  if (!config_.reanchor) return LatentAgent::act(state, seen, is_first, key, mode);
  Batch recent;
  recent.image = transpose(state.at("recent/image"), 0, 1);
  recent.action = transpose(state.at("recent/action"), 0, 1);
  recent.is_first = transpose(state.at("recent/is_first"), 0, 1);
  State rebuilt = transformed(world().infer(world().blank(recent.sequences()), recent.starting_afresh(), key),
                              [](const Tensor& part) { return select(part, 0, -1); });
  rebuilt["action"] = state.at("action");

  Decision decision = LatentAgent::act(rebuilt, seen, is_first, key, mode);
  decision.state = {{"action", decision.action},
                    {"recent/image", slid(state.at("recent/image"), seen.image)},
                    {"recent/action", slid(state.at("recent/action"), state.at("action"))},
                    {"recent/is_first", slid(state.at("recent/is_first"), is_first)}};
  return decision;
}

NamedTensors Dlpwm::predict(const Batch& batch, int64_t context, const RandomKey&) const {
  const Particles z = model().foresee(batch, context);
  const Painting painting = model().decoder()(z);
  return {{"prediction", clamp(painting.frame, 0.f, 1.f)},
          {"particles/position", z.position},
          {"particles/scale", sigmoid(z.scale)},
          {"particles/depth", squeeze(z.depth, -1)},
          {"particles/transparency", squeeze(z.transparency, -1)},
          {"particles/appearance", z.appearance},
          {"particles/masks", painting.masks}};
}

}  // namespace

AgentFactory configure_dlpwm(Settings& settings) {
  return [config = declare_dlpwm(settings)](const Spaces& spaces, int64_t seed) {
    return std::make_unique<Dlpwm>(config, spaces, seed);
  };
}

}  // namespace bricks
