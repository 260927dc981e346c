#include "rl/agents/latent_agent.h"

namespace bricks {
namespace {

ActorCriticConfig fitted(ActorCriticConfig behaviour, const Spaces& spaces) {
  behaviour.discrete = spaces.discrete;
  return behaviour;
}

Tensor thinned(const Tensor& sequence, int64_t stride) {
  const int64_t length = sequence.extent(0);
  stride = std::min(stride, length);
  return select(unflatten(slice(sequence, 0, length % stride, length), 0, {-1, stride}), 1, stride - 1);
}

}  // namespace

LatentAgent::LatentAgent(const WorldModelFactory& make_world, const ActorCriticConfig& behaviour, const Spaces& spaces,
                         int64_t seed)
    : Agent(seed),
      spaces_(spaces),
      world_(make_world(world_scope(), spaces)),
      behaviour_(store().root(), fitted(behaviour, spaces), world_->feature_width(), spaces.actions) {}

NamedArrays LatentAgent::initial_state(int64_t environments) const {
  NamedArrays state{{"action", Array(DType::f32, {environments, spaces_.actions})}};
  for (const auto& [name, part] : world_->blank(environments)) state[name] = Array(DType::f32, part.shape());
  return state;
}

// A frame is a sequence of one row, so acting takes the very path that training does.
Decision LatentAgent::act(const NamedTensors& state, const Percept& seen, const Tensor& is_first, const RandomKey& key,
                          Mode mode) const {
  Batch row;
  if (seen.image.defined()) row.image = unsqueeze(seen.image, 0);
  if (seen.state.defined()) row.state = unsqueeze(seen.state, 0);
  row.action = unsqueeze(state.at("action"), 0);
  row.is_first = unsqueeze(is_first, 0);
  State previous = state;
  previous.erase("action");
  const State current =
      transformed(world_->infer(previous, row, key.derive(0)), [](const Tensor& part) { return squeeze(part, 0); });
  const ActionDistribution policy = behaviour_.policy(world_->features(current));

  Decision decision;
  decision.action = clamp(mode == Mode::explore ? policy.sample(key.derive(1)) : policy.mode(), -1.f, 1.f);
  decision.state = current;
  decision.state["action"] = decision.action;
  if (const NamedTensors pictures = world_->decode(current); pictures.contains("mask")) {
    decision.mask = squeeze(pictures.at("mask"), -1);
  }
  return decision;
}

NamedTensors LatentAgent::predict(const Batch& batch, int64_t context, const RandomKey& key) const {
  return transformed(world_->decode(open_loop(*world_, batch, context, key)), [&](const Tensor& picture) {
    return broadcast_to(clamp(picture, 0.f, 1.f), batch.image.shape());
  });
}

State LatentAgent::as_starts(const State& states, int64_t stride) {
  return transformed(states, [&](const Tensor& part) { return flatten(thinned(part, stride), 0, 1); });
}

Observation LatentAgent::train_world(const Optimizer& optimizer, const Batch& batch, const RandomKey& key,
                                     Update& update) const {
  Observation seen = world_->observe(world_->blank(batch.sequences()), batch.starting_afresh(), updates().value(), key);
  const Tensor loss = update.metrics["loss/world_model"] = total(seen.losses);
  descend(optimizer, loss, "world_model", update);
  add_all(update.metrics, loss_metrics(seen.losses));
  report(seen.metrics, seen.traces, update);
  return seen;
}

void LatentAgent::train_behaviour(const Optimizer& actor, const Optimizer& critic, const Lesson& lesson, Update& update,
                                  const Tensor& scale) {
  const Tensor actor_loss = mean(lesson.actor_loss), critic_loss = mean(lesson.critic_loss);
  descend(actor, scale * actor_loss, "actor", update);
  descend(critic, scale * critic_loss, "critic", update);
  add_all(update.metrics, {{"actor", actor_loss}, {"critic", critic_loss}}, "loss/");
  report(lesson.metrics, lesson.traces, update);
}

void LatentAgent::report(const NamedTensors& metrics, const NamedTensors& traces, Update& update) {
  add_all(update.metrics, metrics);
  add_all(update.traces, traces, "trace/");
}

}  // namespace bricks
