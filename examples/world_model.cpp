// A world model of your own: a recurrent state with Gaussian latents, after PlaNet (Hafner et al., 2019). Dreamer's
// actor-critic learns inside it, and the whole update is compiled like any other agent's:
//
//   world_model train --agent gaussian --task cartpole_balance --preset small --out runs/gaussian

#include "cli/command_line.h"
#include "rl/agents/agents.h"
#include "rl/agents/dreamer.h"
#include "rl/agents/parts.h"

using namespace bricks;

struct GaussianConfig {
  int64_t deter, stoch;
  CodecConfig codec;
  OutcomeConfig outcomes;
};

class GaussianModel : public WorldModel {
 public:
  GaussianModel(const Scope& scope, const GaussianConfig& config, const Spaces& spaces)
      : deter_(config.deter),
        stoch_(config.stoch),
        encoder_(scope / "encoder", config.codec),
        decoder_(scope / "decoder", config.codec, spaces.frame_size, deter_ + stoch_, 3),
        mix_(scope / "mix", stoch_ + spaces.actions, deter_, config.codec.style),
        gru_(scope / "gru", deter_, deter_, config.codec.style),
        prior_(scope / "prior", deter_, 2 * stoch_, {deter_, 1, config.codec.style}),
        posterior_(scope / "posterior", deter_ + element_count(config.codec.map_shape(spaces.frame_size)), 2 * stoch_,
                   {deter_, 1, config.codec.style}),
        outcomes_(scope, config.outcomes, deter_ + stoch_) {}

  State blank(int64_t count) const override { return {{"h", zeros({count, deter_})}, {"z", zeros({count, stoch_})}}; }
  int64_t feature_width() const override { return deter_ + stoch_; }
  Tensor features(const State& state) const override { return concat({state.at("h"), state.at("z")}); }
  const Outcomes& outcomes() const override { return outcomes_; }
  NamedTensors decode(const State& state) const override { return {{"prediction", decoder_(features(state)) + 0.5f}}; }

  // z_t ~ p(z_t | h_t)
  State imagine(const State& state, const Tensor& action, const RandomKey& key) const override {
    const Tensor h = advance(state, action);
    return {{"h", h}, {"z", gaussian(prior_(h)).sample(key)}};
  }

  State infer(const State& start, const Batch& batch, const RandomKey& key) const override {
    return filter(start, batch, key).first;
  }

  // The evidence lower bound, with one free nat. Each loss is [T, B].
  Observation observe(const State& start, const Batch& batch, const Tensor&, const RandomKey& key) const override {
    const auto [states, divergence] = filter(start, batch, key);
    Losses losses = outcomes_.losses(features(states), batch);
    losses["image"] = {sum_over_pixels(square(decode(states).at("prediction") - unit_pixels(batch.image)))};
    losses["kl"] = {maximum(divergence, 1.f), 0.1f};
    return {states, losses, {}, {}};
  }

 private:
  // z_t ~ q(z_t | h_t, x_t) along sequences [T, B, ...], and KL(q || p). A scan's body is written for one step.
  std::pair<State, Tensor> filter(const State& start, const Batch& batch, const RandomKey& key) const {
    Scan time(batch.length());
    const auto forget = [&](const Tensor& x) { return where(unsqueeze(time.at(batch.is_first), -1), 0.f, x); };
    const State previous = carry_state(time, start);
    const Tensor h = advance(transformed(previous, forget), forget(time.at(batch.action)));
    const Gaussian q = gaussian(posterior_(concat({h, time.at(flatten(encoder_(batch.image), -3))})));
    const Tensor z = q.sample(key.at(time));
    advance_state(time, {{"h", h}, {"z", z}});
    return {{{"h", time.stack(h)}, {"z", time.stack(z)}}, time.stack(kl(q, gaussian(prior_(h))))};
  }

  // h_t = f(h_{t-1}, z_{t-1}, a_{t-1})
  Tensor advance(const State& state, const Tensor& action) const {
    return gru_(state.at("h"), mix_(concat({state.at("z"), action})));
  }
  static Gaussian gaussian(const Tensor& outputs) {
    const auto [mean, spread] = split<2>(outputs);
    return {mean, softplus(spread) + 0.1f};
  }

  int64_t deter_, stoch_;
  Encoder encoder_;
  Decoder decoder_;
  Dense mix_;
  Gru gru_;
  Head prior_, posterior_;
  Outcomes outcomes_;
};

// Each setting has its defaults for the full, small and smoke presets, and becomes an option such as --stoch 64.
AgentFactory configure_gaussian(Settings& settings) {
  const LayerStyle style = declare_style(settings, LayerStyle::Family::layer_norm);
  const GaussianConfig config{.deter = settings.integer("deter", {512, 128, 16}, kCount, "Width of the state h"),
                              .stoch = settings.integer("stoch", {32, 16, 4}, kCount, "Width of the latent z"),
                              .codec = declare_codec(settings, style),
                              .outcomes = declare_outcomes(settings, style)};
  return Dreamer::factory(world_model_factory<GaussianModel>(config),
                          declare_dreamer_training(settings, config.outcomes.trunk, config.outcomes.bins));
}

int main(int count, char** words) {
  register_agent({"gaussian", "Dreamer with Gaussian latents", configure_gaussian});
  return run_command(count, words);
}
