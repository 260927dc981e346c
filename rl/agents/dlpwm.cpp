#include "rl/agents/dlpwm.h"

#include "rl/agents/agents.h"

namespace bricks {
namespace {

// DLPWM (Ferraro et al., 2025): Dreamer with the particle world model.
class Dlpwm final : public Dreamer {
 public:
  Dlpwm(const DlpwmConfig& config, const Spaces& spaces, int64_t seed)
      : Dreamer(world_model_factory<ParticleModel>(config.model), config.training, spaces, seed), config_(config) {}

  NamedArrays initial_state(int64_t environments) const override;
  Decision act(const NamedTensors& state, const Percept& seen, const Tensor& is_first, const RandomKey& key,
               Mode mode) const override;
  NamedTensors predict(const Batch& batch, int64_t context, const RandomKey& key) const override;

 private:
  Update learn_offline(const Batch& batch, const RandomKey& key) override;
  Lesson dream(const Observation& seen, const Batch& batch, const RandomKey& key, Update&) const override;

  const ParticleModel& model() const { return static_cast<const ParticleModel&>(world()); }

  DlpwmConfig config_;
};

Update Dlpwm::learn_offline(const Batch& batch, const RandomKey& key) {
  Update update;
  learn_world(batch, key.derive(0), update);
  return update;
}

// The dynamics have learned to go on from the last static frame and from later ones, within one episode.
Lesson Dlpwm::dream(const Observation& seen, const Batch& batch, const RandomKey& key, Update&) const {
  const int64_t first = config_.model.bound.static_frames - 1;
  const auto late_rows = [&](const Tensor& rows) { return slice(rows, 0, first, batch.length()); };
  Lesson lesson = behaviour().imagine(world(), as_starts(transformed(seen.states, late_rows)), key);
  const Tensor followed = flatten(late_rows(before_any_jump(batch.is_first)));
  lesson.actor_loss = followed * lesson.actor_loss;
  lesson.critic_loss = followed * lesson.critic_loss;
  return lesson;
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

AgentFactory configure_dlpwm(Settings& settings) { return factory_of<Dlpwm>(declare_dlpwm(settings)); }

}  // namespace bricks
