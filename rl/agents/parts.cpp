#include "rl/agents/parts.h"

#include <fmt/format.h>

#include "envs/tasks.h"

namespace bricks {
namespace {

std::optional<std::string> declared_text(const Settings& settings, const std::string& name) {
  for (const Setting& setting : settings.declared()) {
    if (setting.name == name) return to_string(setting.value);
  }
  return std::nullopt;
}

}  // namespace

void expect_at_most(const char* name, double value, const char* other, double limit) {
  if (value <= limit) return;
  throw InputError(fmt::format("{} {} exceeds {} {}; lower the one or raise the other", name, value, other, limit));
}

Observed observed_in(const Settings& settings) {
  const std::string name = declared_text(settings, "observation").value_or("pixels");
  return name == "pixels" ? Observed::pixels : (name == "state" ? Observed::state : Observed::both);
}

void replace_state_defaults(Settings& settings) {
  if (settings.preset() != Preset::small || observed_in(settings) != Observed::state) return;
  // A few numbers would count for little beside the KL terms, so their loss is scaled up. A slow drift shows only
  // in long sequences and rollouts, and would hide within one free nat.
  settings.replace_defaults({{"rssm.deter", "64"},
                             {"rssm.hidden", "64"},
                             {"rssm.groups", "8"},
                             {"rssm.classes", "8"},
                             {"rssm.prior_layers", "1"},
                             {"heads.units", "64"},
                             {"actor.layers", "2"},
                             {"critic.layers", "2"},
                             {"bins.count", "41"},
                             {"loss.state", "30"},
                             {"loss.continue", "5"},
                             {"loss.free_nats", "0.1"},
                             {"batch", "8"},
                             {"length", "32"},
                             {"imagination.horizon", "20"},
                             {"actor.entropy", "3e-3"},
                             {"envs", "4"},
                             {"train_ratio", "64"},
                             {"prefill", "1000"},
                             {"steps", "30000"}});
  // Rates this high learn quickly, but keep changing a good policy. So they fall over the updates of that budget.
  const SettingTexts rates{{"world_model", "2e-3"}, {"actor", "1e-3"}, {"critic", "1e-3"}, {"optimizer", "1.5e-3"}};
  for (const auto& [name, rate] : rates) {
    settings.replace_defaults({{name + ".rate", rate}, {name + ".decay", "7250"}, {name + ".final_fraction", "0.1"}});
  }
}

LayerStyle declare_style(Settings& settings, LayerStyle::Family family) {
  return {family, settings.number("norm_epsilon", 1e-3, kPositive, "Added to the variance in every norm")};
}

CodecConfig declare_codec(Settings& settings, const LayerStyle& style, const Default<const char*>& channels) {
  return {.channels = settings.integers("encoder.channels", channels, kCount,
                                        "Channels after each halving of the frame; decoders mirror them"),
          .style = style};
}

StateCodecConfig declare_state_codec(Settings& settings, const LayerStyle& style) {
  if (!has_state(observed_in(settings))) return {};
  return {.trunk = {settings.integer("state.units", {512, 64, 16}, kCount, "Width of the state's encoder and decoder"),
                    settings.integer("state.layers", {3, 2, 1}, kCount, "Hidden layers of each"), style},
          .scale = settings.number("loss.state", 1, kScale, "Scale of the squared error of the state's symlog")};
}

TransitionConfig declare_transition(Settings& settings, const LayerStyle& style) {
  const LatentSize size{
      .deter = settings.integer("rssm.deter", {512, 128, 16}, kCount, "Width of the deterministic state h"),
      .groups = settings.integer("rssm.groups", {32, 12, 4}, kCount, "Categorical variables in the stochastic state z"),
      .classes = settings.integer("rssm.classes", {32, 12, 4}, Range::between(2, 255), "Classes of each of them")};
  return {.core = {.size = size,
                   .hidden = settings.integer("rssm.hidden", {512, 128, 16}, kCount, "Width of the RSSM's layers"),
                   .style = style},
          .prior_layers = settings.integer("rssm.prior_layers", 1, kCount, "Hidden layers of the prior"),
          .unimix =
              settings.number("rssm.unimix", 0.01, Range::between(1e-6, 1), "Probability spread evenly over classes")};
}

RssmConfig declare_rssm(Settings& settings, const LayerStyle& style) {
  const TransitionConfig transition = declare_transition(settings, style);
  return {.core = transition.core,
          .prior_layers = transition.prior_layers,
          .posterior_layers = settings.integer("rssm.posterior_layers", 1, kCount, "Hidden layers of the posterior"),
          .unimix = transition.unimix,
          .learned_initial = settings.flag("rssm.learned_initial", {true, false, true},
                                           "Start episodes from a learned state rather than zeros")};
}

Bins declare_bins(Settings& settings) {
  return {.count = settings.integer("bins.count", {255, 65}, Range::between(2, kCount.high),
                                    "Bins of predicted rewards and values"),
          .limit = settings.number("bins.limit", {20, 8}, Range::between(1, 40), "The last bin, in symlog space")};
}

double declare_discount(Settings& settings) {
  return settings.number("discount", {0.997, 0.99}, kFraction, "Discount factor per agent step");
}

bool declare_continue_head(Settings& settings, const Default<bool>& usual) {
  const std::optional<std::string> task = declared_text(settings, "task");
  const bool may_terminate = task && expect_task(*task) != TaskKind::built_in;
  return settings.flag("heads.continue", may_terminate ? true : usual, "Learn where episodes end");
}

OutcomeConfig declare_outcomes(Settings& settings, const LayerStyle& style) {
  return {
      .trunk = {.units = settings.integer("heads.units", {512, 128, 16}, kCount,
                                          "Width of the reward and continue heads, the actor and the critic"),
                .layers = settings.integer("heads.layers", 2, kCount, "Hidden layers of the reward and continue heads"),
                .style = style},
      .bins = declare_bins(settings),
      .discount = declare_discount(settings),
      .continue_head = declare_continue_head(settings, {true, false, true}),
      .reward_scale = settings.number("loss.reward", 1, kScale, "Scale of the reward loss"),
      .continue_scale = settings.number("loss.continue", 1, kScale, "Scale of the continue loss")};
}

KlBalance declare_kl_balance(Settings& settings) {
  return {.dynamics = settings.number("loss.dynamics", 0.5, kScale, "Scale of the KL's pull on the prior"),
          .representation = settings.number("loss.representation", 0.1, kScale, "Scale of its pull on the posterior"),
          .free_nats = settings.number("loss.free_nats", 1, kScale, "KL below which neither is pulled")};
}

double declare_image_scale(Settings& settings) {
  return settings.number("loss.image", {1, 4}, kScale, "Scale of sums over pixels; 4 gives 32x32 the weight of 64x64");
}

ActorCriticConfig declare_actor_critic(Settings& settings, const MlpConfig& trunk, const Bins& bins) {
  const ActorCriticConfig config{
      .actor = {trunk.units, settings.integer("actor.layers", 2, kCount, "Hidden layers of the actor"), trunk.style},
      .critic = {trunk.units, settings.integer("critic.layers", 2, kCount, "Hidden layers of the critic"), trunk.style},
      .min_deviation = settings.number("actor.min_std", 0.1, kPositive, "Least standard deviation of the policy"),
      .max_deviation = settings.number("actor.max_std", 1, kPositive, "Greatest standard deviation of the policy"),
      .bins = bins,
      .horizon = settings.integer("imagination.horizon", {14, 12, 3}, kCount, "Imagined transitions from each start"),
      .lambda = settings.number("imagination.lambda", 0.95, kFraction, "Trust in later rewards over the critic"),
      .entropy_scale = settings.number("actor.entropy", 3e-4, kScale, "Scale of the entropy bonus"),
      .slow_critic_rate = settings.number("critic.slow_rate", 0.02, kFraction, "How fast the slow critic follows"),
      .return_range_rate = settings.number("actor.range_rate", 0.01, kFraction, "How fast the return range follows")};
  expect_at_most("actor.min_std", config.min_deviation, "actor.max_std", config.max_deviation);
  return config;
}

int64_t declare_start_stride(Settings& settings) {
  return settings.integer("imagination.stride", {1, 2}, kCount,
                          "Imagination starts from one replayed row in this many");
}

OptimizerConfig declare_optimizer(Settings& settings, const std::string& name, const Default<double>& rate,
                                  double epsilon, const Default<int64_t>& warmup) {
  const Range decay = Range::between(0, 0.999999);
  return {
      .rate = settings.number(name + ".rate", rate, kScale, "Learning rate"),
      .beta1 = settings.number(name + ".beta1", 0.9, decay, "Decay of the optimiser's first moment"),
      .beta2 = settings.number(name + ".beta2", 0.999, decay, "Decay of its second moment"),
      .epsilon = settings.number(name + ".epsilon", epsilon, Range::between(1e-30, 1), "Added to that moment's root"),
      .warmup = settings.integer(name + ".ramp", warmup, kUpdates, "Updates over which the rate rises from 0"),
      .decay = settings.integer(name + ".decay", 0, kUpdates, "Updates over which the rate falls"),
      .final_fraction = settings.number(name + ".final_fraction", 1, Range::between(1e-6, 1),
                                        "The share of the rate that then remains")};
}

Adam::Config declare_adam(Settings& settings, const std::string& name, const Default<double>& rate, double epsilon,
                          double max_norm) {
  return {.steps = declare_optimizer(settings, name, rate, epsilon, 0),
          .max_norm = settings.number(name + ".clip", max_norm, kPositive, "Largest norm of the whole gradient")};
}

}  // namespace bricks
