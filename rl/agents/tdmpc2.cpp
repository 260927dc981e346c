#include <cmath>

#include "rl/agents/agents.h"
#include "rl/agents/parts.h"
#include "rl/mppi.h"
#include "rl/returns.h"
#include "wm/tdmpc2/model.h"

namespace bricks {
namespace {

using Heads = TdmpcModel::Heads;

struct TdmpcConfig {
  TdmpcModelConfig model;
  MppiConfig planner;
  int64_t horizon, proposals;  // Of a plan.
  double discount, decay;      // Per step: of rewards, and of the losses along a rollout.
  double consistency_scale, reward_scale, value_scale, entropy_scale;
  double dropout, slow_rate, spread_rate;
  Adam::Config world_optimizer, policy_optimizer;
};

// [T, ...]: row t times factor^t.
Tensor discounted(const Tensor& sequence, double factor) {
  std::vector<float> powers(sequence.extent(0));
  for (size_t step = 0; step < powers.size(); ++step) powers[step] = static_cast<float>(std::pow(factor, step));
  Shape shape(sequence.rank(), 1);
  shape[0] = sequence.extent(0);
  return sequence * Tensor(powers, shape);
}

Tensor stack_all_but_last(const Tensors& latents) { return stack({latents.begin(), latents.end() - 1}); }

Tensor stack_all_but_first(const Tensors& latents) { return stack({latents.begin() + 1, latents.end()}); }

// [N, latent] -> [N, count, latent]
Tensor repeated(const Tensor& latent, int64_t count) {
  return broadcast_to(unsqueeze(latent, 1), {latent.extent(0), count, latent.extent(1)});
}

class Tdmpc final : public Agent {
 public:
  Tdmpc(const TdmpcConfig& config, const Spaces& spaces, int64_t seed)
      : Agent(seed),
        config_(config),
        spaces_(spaces),
        frames_(spaces.observed == Observed::pixels ? config.model.pixels.frames : 1),
        model_(store().root(), config.model, spaces),
        spread_(store().root().state("value_scale")),
        world_optimizer_(optimizer_scope("world_model"), world_scope().parameters(), config.world_optimizer),
        policy_optimizer_(optimizer_scope("policy"), (store().root() / "policy").parameters(),
                          config.policy_optimizer) {
    spread_.write(Array(std::vector{1.f}, {}));
  }

  // Slices within episodes would miss the short ones, so where episodes can end early, windows run across their ends.
  ReplayLayout replay_layout() const override {
    return {.stored = {}, .context_rows = frames_ - 1, .within_episodes = !terminates(), .observed = spaces_.observed};
  }

  // "plan" is the mean of the latest plan, and "frames" those that the next stack starts with.
  NamedArrays initial_state(int64_t environments) const override {
    NamedArrays state{{"plan", Array(DType::f32, {environments, config_.horizon, spaces_.actions})}};
    if (frames_ > 1) {
      state["frames"] = Array(DType::f32, {environments, spaces_.frame_size, spaces_.frame_size, 3 * (frames_ - 1)});
    }
    return state;
  }

  Decision act(const NamedTensors& state, const Percept& percept, const Tensor& is_first, const RandomKey& key,
               Mode mode) const override {
    Decision decision;
    const Tensor& observation = has_frames(spaces_.observed) ? percept.image : percept.state;
    Tensor seen = observation;
    if (frames_ > 1) {
      const Tensor earlier = where_flagged(is_first, concat(Tensors(frames_ - 1, observation)), state.at("frames"));
      seen = concat({cast(earlier, DType::u8), observation});
      decision.state["frames"] = slice(seen, -1, 3, 3 * frames_);
    }
    const Tensor rest = pad(slice(state.at("plan"), 1, 1, config_.horizon), 1, 0, 1);
    const Tensor start = transpose(where_flagged(is_first, 0.f, rest), 0, 1);
    const ActionPlan best = plan(model_.encode(seen, key.derive(0)), start, key.derive(1));

    const Gaussian first{select(best.actions, 0, 0), select(best.distribution.deviation, 0, 0)};
    decision.action = clamp(mode == Mode::explore ? first.sample(key.derive(2)) : first.mean, -1.f, 1.f);
    decision.state["plan"] = transpose(best.distribution.mean, 0, 1);
    return decision;
  }

  NamedTensors predict(const Batch&, int64_t, const RandomKey&) const override { return {}; }

 private:
  bool terminates() const { return config_.model.continue_head; }

  // [H, N, P, A]: the policy's own action sequences from latents [N, latent].
  Tensor propose(const Tensor& start, const RandomKey& key) const {
    if (config_.proposals == 0) return {};
    Tensor latent = repeated(start, config_.proposals);
    Tensors actions;
    for (int32_t step = 0; step < config_.horizon; ++step) {
      actions.push_back(model_.policy(latent, key.derive(step)).action);
      latent = model_.next(latent, actions.back());
    }
    return stack(actions);
  }

  // A sequence scores the sum of discount^t R(z_t, a_t), plus discount^H Q(z_H, a) with a from the policy. Nothing
  // counts from a latent on that the continue head takes for terminal.
  ActionPlan plan(const Tensor& start, const Tensor& first_mean, const RandomKey& key) const {
    const std::vector<ValuePair> pairs = model_.draw_pairs(Heads::online, config_.planner.rounds, key.derive(0));
    const auto score = [&](const Tensor& actions, int32_t round) {
      const Tensors latents = model_.roll_out(repeated(start, actions.extent(2)), actions);
      Tensor rewards = model_.reward(stack_all_but_last(latents), actions).mean();
      const Tensor last_action = model_.policy(latents.back(), key.derive(1).derive(round)).action;
      Tensor value = mean(pairs[round](latents.back(), last_action), 0);
      if (terminates()) {
        const Tensor goes_on = model_.continues(stack_all_but_first(latents)).logit > 0.f;
        rewards = products_before(goes_on) * rewards;
        value = min(goes_on, 0) * value;
      }
      return sum(discounted(rewards, config_.discount), 0) + std::pow(config_.discount, config_.horizon) * value;
    };
    return plan_by_mppi(config_.planner, first_mean, propose(start, key.derive(2)), score, key.derive(3));
  }

  Update learn(const Batch& batch, const RandomKey& key) override {
    Update update;
    const Tensor latents = learn_world(batch, key.derive(0), update);
    learn_policy(stop_gradient(latents), key.derive(1), update);
    model_.move_slow_values(config_.slow_rate);
    return update;
  }

  // Returns the rollout z_0 .. z_H, as [H + 1, B, latent].
  Tensor learn_world(const Batch& batch, const RandomKey& key, Update& update) const {
    // A row holds the action and reward that led to it, so those of z_t are in row t + 1.
    const Batch steps = batch.rows(frames_, batch.length());
    const Tensor seen =
        terminates() ? repeat_first_frames(batch.observation(), batch.is_first, frames_) : batch.observation();
    const Tensor first = squeeze(stack_frames(slice(seen, 0, 0, frames_), frames_), 0);
    const Tensor later = stack_frames(all_but_first(seen), frames_);
    // A step counts until the window leaves its first episode.
    const Tensor stays = 1.f - steps.is_first, counts = terminates() ? stays * products_before(stays) : Tensor(1.f);

    const Tensor encoded = stop_gradient(model_.encode(later, key.derive(0)));
    const ValuePair slow = model_.draw_pairs(Heads::slow, 1, key.derive(1))[0];
    const Tensor future = min(slow(encoded, model_.policy(encoded, key.derive(2)).action), 0);
    const Tensor target = steps.reward + config_.discount * (1.f - steps.is_terminal) * future;

    const Tensors rollout = model_.roll_out(model_.encode(first, key.derive(3)), steps.action);
    const Tensor before = stack_all_but_last(rollout), after = stack_all_but_first(rollout);
    const TwoHot values = model_.values(before, steps.action, {config_.dropout, key.derive(4)});
    const auto along_rollout = [&](const Tensor& loss, double scale) {
      return Loss{discounted(counts * loss, config_.decay), scale};
    };
    Losses losses{
        {"consistency", along_rollout(mean(square(after - encoded), -1), config_.consistency_scale)},
        {"reward", along_rollout(model_.reward(before, steps.action).loss(steps.reward), config_.reward_scale)},
        {"value", along_rollout(mean(values.loss(target), 0), config_.value_scale)}};
    if (terminates()) losses["continue"] = {counts * model_.continues(after).loss(1.f - steps.is_terminal)};
    const Tensor loss = total(losses);
    descend(world_optimizer_, loss, "world_model", update);

    Tensor latents = stack(rollout);
    add_all(update.metrics, loss_metrics(losses));
    add_all(update.metrics, {{"loss/world_model", loss}, {"stat/value", mean(target)}});
    add_all(update.traces, {{"encoded", encoded}, {"target", target}, {"latent", latents}}, "trace/");
    return latents;
  }

  // The policy climbs the Q heads as they are after this update's step.
  void learn_policy(const Tensor& latents, const RandomKey& key, Update& update) const {
    const TdmpcModel::PolicySample sample = model_.policy(latents, key.derive(0));
    const ValuePair online = model_.draw_pairs(Heads::online, 1, key.derive(1))[0];
    const Tensor value = mean(online(latents, sample.action, {config_.dropout, key.derive(2)}), 0);
    const Tensor spread = update_spread(select(value, 0, 0));
    const Tensor bonus = config_.entropy_scale * static_cast<double>(spaces_.actions) * sample.entropy;
    const Tensor loss = -mean(discounted(value / spread + bonus, config_.decay));
    descend(policy_optimizer_, loss, "policy", update);
    add_all(update.metrics,
            {{"loss/policy", loss}, {"stat/value_scale", spread}, {"stat/entropy", mean(sample.entropy)}});
  }

  // S follows max(1, 95th - 5th percentile).
  Tensor update_spread(const Tensor& values) const {
    const auto [low, high] = split<2>(quantiles(stop_gradient(values), {0.05, 0.95}));
    return update_average(spread_, maximum(squeeze(high - low, 0), 1.f), config_.spread_rate);
  }

  TdmpcConfig config_;
  Spaces spaces_;
  int64_t frames_;  // In one observation.
  TdmpcModel model_;
  Variable spread_;
  Adam world_optimizer_, policy_optimizer_;
};

TdmpcModelConfig declare_model(Settings& settings) {
  settings.replace_default("bins.count", {101, 41});
  settings.replace_default("bins.limit", {10, 6});
  const Range log_range = Range::between(-20, 20);
  return {
      .pixels = {.frames = settings.integer("encoder.frames", 3, Range::between(1, 16), "Frames in one observation"),
                 .channels = settings.integer("encoder.channels", {32, 8, 3}, kCount,
                                              "Of the convolutions; at frame_size 64 the latent is 16 times as wide"),
                 .shift = settings.integer("encoder.shift", 3, Range::between(0, 1024),
                                           "Largest random shift of an observation, in pixels")},
      .encoder_units = settings.integer("encoder.units", {256, 64, 16}, kCount, "Width of the state encoder's layer"),
      .latent = settings.integer("latent.width", {512, 64, 18}, kCount, "Width of z when observing the state"),
      .group = settings.integer("latent.group", {8, 8, 6}, kCount, "Entries of z that share a softmax"),
      .units = settings.integer("heads.units", {512, 64, 16}, kCount,
                                "Width of the dynamics, the reward and Q heads and the policy"),
      .value_heads = settings.integer("value.heads", {5, 2, 3}, Range::between(2, 100), "Q heads in the ensemble"),
      .bins = declare_bins(settings),
      .min_log_deviation =
          settings.number("policy.min_log_std", -10, log_range, "Least ln(standard deviation) of the policy"),
      .max_log_deviation = settings.number("policy.max_log_std", 2, log_range, "Its greatest"),
      .continue_head = declare_continue_head(settings, false)};
}

MppiConfig declare_planner(Settings& settings) {
  return {
      .rounds = settings.integer("plan.rounds", {6, 3, 2}, Range::between(1, 100), "Rounds of sampling and refitting"),
      .samples = settings.integer("plan.samples", {512, 64, 16}, kCount, "Action sequences scored in each round"),
      .elites = settings.integer("plan.elites", {64, 8, 4}, kCount, "How many of the best are fitted"),
      .temperature = settings.number("plan.temperature", 0.5, kScale, "Factor on their scores, before a softmax"),
      .min_deviation = settings.number("plan.min_std", 0.05, kScale, "Least standard deviation of a plan"),
      .max_deviation = settings.number("plan.max_std", 2, kScale, "Its greatest, with which planning starts")};
}

// One update per agent step, once the prefill's steps have been made up for.
void replace_loop_defaults(Settings& settings) {
  settings.replace_default("frame_size", 64);
  settings.replace_default("envs", {1, 1, 2});
  settings.replace_default("batch", {256, 64, 8});
  settings.replace_default("length", 4);
  settings.replace_default("train_ratio", {1024, 256, 1});
  settings.replace_default("steps", {500'000, 40'000, 2'400});
  settings.replace_default("prefill", {5'000, 2'000, 400});
  settings.replace_default("pretrain", {2'500, 1'000, 2});
}

}  // namespace

AgentFactory configure_tdmpc2(Settings& settings) {
  replace_loop_defaults(settings);
  settings.replace_default("discount", 0.99);
  TdmpcConfig config{
      .model = declare_model(settings),
      .planner = declare_planner(settings),
      .horizon = settings.integer("plan.horizon", 3, Range::between(1, 100), "Actions in a plan"),
      .proposals = settings.integer("plan.proposals", {24, 8, 4}, Range::between(0, kCount.high),
                                    "How many of the sequences come from the policy"),
      .discount = declare_discount(settings),
      .decay = settings.number("loss.decay", 0.5, kFraction, "Factor on the losses for each step of a rollout"),
      .consistency_scale = settings.number("loss.consistency", 20, kScale, "Scale of the predicted latents' error"),
      .reward_scale = settings.number("loss.reward", 0.1, kScale, "Scale of the reward loss"),
      .value_scale = settings.number("loss.value", 0.1, kScale, "Scale of the Q heads' loss"),
      .entropy_scale =
          settings.number("policy.entropy", 1e-4, kScale, "Scale of the entropy bonus, per action dimension"),
      .dropout = settings.number("value.dropout", 0.01, Range::between(0, 0.9), "In the Q heads' first layer"),
      .slow_rate = settings.number("value.slow_rate", {0.01, 0.03}, kFraction, "How fast the slow Q heads follow"),
      .spread_rate = settings.number("policy.scale_rate", 0.01, kFraction, "How fast the scale of values follows"),
      .world_optimizer = declare_adam(settings, "world_model", {3e-4, 1e-3}, 1e-8, 20),
      .policy_optimizer = declare_adam(settings, "policy", {3e-4, 1e-3}, 1e-5, 20)};
  config.world_optimizer.steps.rate_scales["world/encoder"] =
      settings.number("encoder.rate_scale", 0.3, kScale, "The encoder's share of world_model.rate");

  const auto samples = static_cast<double>(config.planner.samples);
  expect_at_most("plan.elites", static_cast<double>(config.planner.elites), "plan.samples", samples);
  expect_at_most("plan.proposals", static_cast<double>(config.proposals), "plan.samples", samples);
  expect_at_most("plan.min_std", config.planner.min_deviation, "plan.max_std", config.planner.max_deviation);
  expect_at_most("policy.min_log_std", config.model.min_log_deviation, "policy.max_log_std",
                 config.model.max_log_deviation);
  return factory_of<Tdmpc>(config);
}

}  // namespace bricks
