#include <fmt/format.h>

#include <array>

#include "rl/agents/agents.h"
#include "rl/agents/latent_agent.h"
#include "rl/agents/parts.h"
#include "wm/dreamer/model.h"

namespace bricks {
namespace {

struct Config {
  DreamerModelConfig model;
  ActorCriticConfig behaviour;
  LaProp::Config optimizer;
  double actor_scale = 1, critic_scale = 1, replay_critic_scale = 0;
};

// DreamerV3's update of 2024: one loss, one backward pass and one optimiser. Each row of the replay keeps its latent
// state, so a window goes on from where the model last left it.
class Dreamer2024 final : public LatentAgent {
 public:
  Dreamer2024(const Config& config, const Spaces& spaces, int64_t seed)
      : LatentAgent(world_model_factory<DreamerModel>(config.model), config.behaviour, spaces, seed),
        config_(config),
        optimizer_(optimizer_scope("total"), store().root().parameters(), config.optimizer) {}

  ReplayLayout replay_layout() const override {
    return {.stored = {{"deter", {DType::bf16, {size().deter}}}, {"stoch", {DType::u8, {size().groups}}}},
            .context_rows = 1,
            .observed = spaces().observed};
  }

  // This recipe samples its actions in evaluation too.
  Decision act(const NamedTensors& state, const Percept& seen, const Tensor& is_first, const RandomKey& key,
               Mode) const override {
    Decision decision = LatentAgent::act(state, seen, is_first, key, Mode::explore);
    decision.stored = packed(decision.state);
    return decision;
  }

 private:
  const LatentSize& size() const { return config_.model.rssm.core.size; }

  // z is stored as class numbers counted from 1, so that a row of zeros stands for the blank state.
  NamedTensors packed(const State& state) const {
    const Latent latent = Latent::in(state);
    const Tensor classes = argmax(unflatten(latent.stoch, -1, {size().groups, size().classes}), -1);
    return Latent{cast(latent.deter, DType::bf16), cast(classes + 1.f, DType::u8)}.named();
  }

  State unpacked(const NamedTensors& stored) const {
    const Latent latent = Latent::in(stored);
    return Latent{cast(latent.deter, DType::f32), flatten(one_hot(latent.stoch - 1.f, size().classes), -2)}.named();
  }

  // Returns along the replayed rows, [T - 1, B]. Where they need a value they take the return imagined from that row,
  // and at an episode's last row they take nothing else.
  Tensor replay_returns(const Batch& batch, const Lesson& lesson) const {
    const Tensor imagined = reshape(select(lesson.returns, 0, 0), batch.reward.shape());
    return lambda_returns(batch.reward, config_.model.outcomes.discount * (1.f - batch.is_terminal), imagined,
                          config_.behaviour.lambda * (1.f - batch.is_last));
  }

  Update learn(const Batch& window, const RandomKey& key) override {
    const State start = unpacked(transformed(window.stored, [](const Tensor& field) { return select(field, 0, 0); }));
    const Batch batch = window.rows(1, window.length());
    const Observation seen = world().observe(start, batch, updates().value(), key.derive(0));
    const Lesson lesson = behaviour().imagine(world(), as_starts(seen.states), key.derive(1));

    // The replay critic's gradient enters the world model, which so learns features that predict value.
    const Tensor returns = replay_returns(batch, lesson);
    const Tensor has_successor = 1.f - all_but_last(batch.is_last);
    const Tensor replay_loss = has_successor * behaviour().critic_loss(world().features(seen.states), returns);

    Losses losses = seen.losses;
    losses["actor"] = {lesson.actor_loss, config_.actor_scale};
    losses["critic"] = {lesson.critic_loss, config_.critic_scale};
    losses["replay_critic"] = {replay_loss, config_.replay_critic_scale};
    const Tensor loss = total(losses);

    Update update{.metrics = loss_metrics(losses), .stored = packed(seen.states), .traces = {}};
    descend(optimizer_, loss, "total", update);
    behaviour().update_slow_critic();
    report(seen.metrics, seen.traces, update);
    report(lesson.metrics, lesson.traces, update);
    report({{"loss/total", loss}}, {{"replay_return", returns}}, update);
    return update;
  }

  Config config_;
  LaProp optimizer_;
};

constexpr std::array kWidths{64, 256, 384, 512, 768, 1024};

// One width, which `size` names, fixes all the others.
int64_t declare_width(Settings& settings) {
  const std::vector<std::string> sizes = {"1m", "12m", "25m", "50m", "100m", "200m"};
  const std::string size = settings.choice("size", settings.preset() == Preset::full ? "12m" : "1m", sizes,
                                           "Rough count of parameters, which sets the defaults of all widths");
  return kWidths[std::find(sizes.begin(), sizes.end(), size) - sizes.begin()];
}

// Where this recipe departs from the defaults of the shared parts and of the training loop.
void replace_defaults(Settings& settings, double width) {
  const std::map<std::string, Default<double>> defaults = {{"norm_epsilon", 1e-4},
                                                           {"rssm.deter", 8 * width},
                                                           {"rssm.hidden", width},
                                                           {"rssm.groups", 32},
                                                           {"rssm.classes", width / 16},
                                                           {"rssm.prior_layers", 2},
                                                           {"rssm.learned_initial", 0},
                                                           {"heads.units", width},
                                                           {"heads.layers", 1},
                                                           {"actor.layers", 3},
                                                           {"critic.layers", 3},
                                                           {"discount", {1 - 1. / 333, 0.99}},
                                                           {"imagination.horizon", {15, 12, 3}},
                                                           {"loss.dynamics", 1},
                                                           {"envs", {16, 8, 2}},
                                                           {"pretrain", 0}};
  for (const auto& [name, value] : defaults) settings.replace_default(name, value);
}

CodecConfig declare_pooling_codec(Settings& settings, const LayerStyle& style, int64_t width) {
  const auto scaled = [&](std::vector<int64_t> multiples) {
    for (int64_t& channels : multiples) channels *= width / 16;
    return to_string(Setting::Value(multiples));
  };
  const std::string full = scaled({2, 3, 4, 4}), small = scaled({2, 3, 4}), smoke = scaled({2, 4});
  CodecConfig codec = declare_codec(settings, style, {full.c_str(), small.c_str(), smoke.c_str()});
  codec.pooling = true;
  codec.stoch_units = settings.integer("decoder.units", 2 * width, kCount, "Width of the layer from z to the decoder");
  return codec;
}

DreamerModelConfig declare_model(Settings& settings) {
  const int64_t width = declare_width(settings);
  replace_defaults(settings, static_cast<double>(width));
  if (width == kWidths.front()) replace_state_defaults(settings);  // A larger size keeps its own widths.
  const LayerStyle style = declare_style(settings, LayerStyle::Family::rms_norm);
  DreamerModelConfig model{
      .codec = declare_pooling_codec(settings, style, width),
      .rssm = declare_rssm(settings, style),
      .outcomes = declare_outcomes(settings, style),
      .kl = declare_kl_balance(settings),
      .image_loss = settings.flag("decoder.enabled", true, "Reconstruct frames; if false, use the redundancy loss")
                        ? ImageLoss::sigmoid_decoder
                        : ImageLoss::redundancy,
      .image_scale = declare_image_scale(settings),
      .redundancy_scale = settings.number("loss.redundancy", 0.05, kScale, "Scale of the loss that replaces a decoder"),
      .redundancy_off_diagonal =
          settings.number("loss.off_diagonal", 5e-4, kScale, "Weight in it of correlations between different units"),
      .state = declare_state_codec(settings, style)};
  model.outcomes.bins.space = Bins::Space::raw;
  model.outcomes.discount_in_target = true;

  const int64_t blocks = settings.integer("rssm.blocks", 8, kCount, "Blocks of the recurrent weights");
  if (model.rssm.core.size.deter % blocks != 0 || model.codec.channels.back() % blocks != 0) {
    throw InputError(
        fmt::format("rssm.deter ({}) and the last of encoder.channels ({}) must be multiples of rssm.blocks ({})",
                    model.rssm.core.size.deter, model.codec.channels.back(), blocks));
  }
  model.rssm.core.blocks = model.codec.blocks = blocks;
  return model;
}

}  // namespace

AgentFactory configure_dreamer2024(Settings& settings) {
  const DreamerModelConfig model = declare_model(settings);
  Config config{
      .model = model,
      .behaviour = declare_actor_critic(settings, model.outcomes.trunk, model.outcomes.bins),
      .optimizer = {.steps = declare_optimizer(settings, "optimizer", {4e-5, 4e-4}, 1e-20, {1000, 100, 2}),
                    .max_ratio = settings.number("optimizer.clip", 0.3, kPositive,
                                                 "Largest norm of a tensor's gradient, relative to the tensor's"),
                    .min_weight_norm = settings.number("optimizer.clip_floor", 1e-3, kPositive,
                                                       "Least norm that a tensor counts as having there")},
      .actor_scale = settings.number("loss.actor", 1, kScale, "Scale of the actor's loss"),
      .critic_scale = settings.number("loss.critic", 1, kScale, "Scale of the critic's loss on imagined states"),
      .replay_critic_scale =
          settings.number("loss.replay_critic", 0.3, kScale, "Scale of its loss on replayed states")};
  config.behaviour.estimator = Estimator::score_function;
  config.behaviour.actor_gain = 0.01;
  return factory_of<Dreamer2024>(config);
}

}  // namespace bricks
