#include "rl/actor_critic.h"

namespace bricks {

Tensor ActionDistribution::sample(const RandomKey& key) const {
  return is_discrete() ? squeeze(discrete.sample(key), -2) : continuous.sample(key);
}

Tensor ActionDistribution::mode() const { return is_discrete() ? squeeze(discrete.mode(), -2) : continuous.mean; }

Tensor ActionDistribution::log_density(const Tensor& action) const {
  return is_discrete() ? sum(action * log(squeeze(discrete.probabilities, -2)), -1) : continuous.log_density(action);
}

Tensor ActionDistribution::entropy() const { return is_discrete() ? discrete.entropy() : continuous.entropy(); }

ActorCritic::ActorCritic(const Scope& scope, const ActorCriticConfig& config, int64_t features, int64_t actions)
    : config_(config),
      actor_aggregator_(config.aggregator(scope / "actor" / "aggregator", features)),
      critic_aggregator_(config.aggregator(scope / "critic" / "aggregator", features)),
      slow_aggregator_(config.aggregator(scope / "slow_critic" / "aggregator", features)),
      actor_(scope / "actor", actor_aggregator_.width, config.actor),
      actor_centre_(scope / "actor" / (config.discrete ? "logits" : "mean"), config.actor.units, actions,
                    config.actor.style, config.actor_gain),
      actor_spread_(config.discrete ? std::nullopt
                                    : std::optional(Linear(scope / "actor" / "std", config.actor.units, actions,
                                                           config.actor.style, config.actor_gain))),
      critic_(scope / "critic", critic_aggregator_.width, config.bins.count, config.critic, 0),
      slow_critic_(scope / "slow_critic", slow_aggregator_.width, config.bins.count, config.critic, 0),
      return_range_(scope / "return_range", config.return_range_rate),
      actor_parameters_((scope / "actor").parameters()),
      critic_parameters_((scope / "critic").parameters()),
      slow_copy_(scope / "slow_critic", scope / "critic") {}

ActionDistribution ActorCritic::policy(const Tensor& features) const {
  const Tensor hidden = actor_(actor_aggregator_(features));
  if (!actor_spread_) return {.discrete = OneHot::from_logits(unsqueeze(actor_centre_(hidden), -2), config_.unimix)};
  return {.continuous = {tanh(actor_centre_(hidden)),
                         lerp(config_.min_deviation, config_.max_deviation, sigmoid((*actor_spread_)(hidden) + 2.f))}};
}

ActorCritic::Rollout ActorCritic::roll_out(const WorldModel& world, const State& starts, const RandomKey& key) const {
  Scan time(config_.horizon);
  const State state = carry_state(time, transformed(starts, [](const Tensor& part) { return stop_gradient(part); }));
  const Tensor features = world.features(state);
  const ActionDistribution choices = policy(stop_gradient(features));
  const Tensor action = choices.sample(key.derive(0).at(time));
  advance_state(time, world.imagine(state, soft_clip(action), key.derive(1).at(time)));

  const State last = transformed(state, [&](const Tensor& part) { return time.last(part); });
  const Rollout rollout{concat({time.stack(features), unsqueeze(world.features(last), 0)}, 0), time.stack(action),
                        stop_gradient(time.stack(choices.entropy()))};
  if (follows_dynamics()) return rollout;
  return {stop_gradient(rollout.features), stop_gradient(rollout.actions), rollout.entropy};
}

Lesson ActorCritic::imagine(const WorldModel& world, const State& starts, const RandomKey& key,
                            const ImaginedReward& reward) const {
  const auto [features, actions, rollout_entropy] = roll_out(world, starts, key);
  const Tensor rewards = reward ? reward(features, soft_clip(actions)) : world.outcomes().reward(features);
  const Tensor discounts = world.outcomes().discount(features);
  const Tensor values = TwoHot{critic_(critic_aggregator_(features)), config_.bins}.mean();
  const Tensor returns = lambda_returns(rewards, discounts, values, config_.lambda);
  const Tensor scale = return_range_.update(returns);
  const Tensor baseline = all_but_last(config_.baseline_has_gradient ? values : stop_gradient(values));
  const Tensor advantages = (returns - baseline) / stop_gradient(scale);

  const ActionDistribution choices = policy(all_but_last(features));
  // With no bonus the entropy is only reported, which is not worth a second pass through the actor.
  const Tensor entropy = config_.entropy_scale == 0 ? rollout_entropy : choices.entropy(),
               bonus = config_.entropy_scale * entropy;
  Tensor weights = stop_gradient(products_before(all_but_last(discounts)));  // How much each state still matters.
  Tensor objective;
  if (follows_dynamics()) {
    objective = weights * advantages + bonus;  // The entropy's features pass gradient too.
  } else {
    weights = weights * stop_gradient(all_but_last(discounts));  // This recipe also discounts a state by its own d.
    objective = weights * (choices.log_density(actions) * stop_gradient(advantages) + bonus);
  }

  return {.actor_loss = -objective,
          .critic_loss = weights * critic_loss(features, returns),
          .returns = returns,
          .metrics = {{"stat/return_scale", scale},
                      {"stat/imagined_return", mean(returns)},
                      {"stat/policy_entropy", mean(entropy)}},
          .traces = {{"imag_feature", features},
                     {"imag_action", actions},
                     {"imag_reward", rewards},
                     {"imag_discount", discounts},
                     {"imag_value", values},
                     {"imag_return", returns},
                     {"imag_weight", weights}}};
}

Tensor ActorCritic::critic_loss(const Tensor& features, const Tensor& returns) const {
  // Slicing the logits rather than the features lets the values of imagine() share this pass.
  const TwoHot value{all_but_last(critic_(critic_aggregator_(features))), config_.bins};
  const TwoHot slow_value{slow_critic_(slow_aggregator_(all_but_last(features))), config_.bins};
  return value.loss(returns) + value.loss(slow_value.mean());
}

}  // namespace bricks
