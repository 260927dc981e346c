#pragma once

#include "wm/particles/aggregators.h"
#include "wm/particles/bound.h"
#include "wm/particles/dynamics.h"
#include "wm/particles/policy_input.h"

namespace bricks {

struct ParticleModelConfig {
  ParticleSize size;
  NetworkStyle style;
  ParticleEncoderConfig encoder;
  ParticleDecoderConfig decoder;
  DynamicsConfig dynamics;
  int64_t context = 0;  // Frames that the dynamics read when acting and imagining.
  BoundConfig bound;
  AggregatorConfig aggregator;
  MlpConfig reward_head;
  double reward_scale = 1, discount = 1;
  PolicyInput policy_input;
  bool continue_head = false;  // Without one, no episode is expected to end.

  int64_t tokens() const { return size.count + 1; }
};

// r_t ~ p(r_t | g_t), by its mean, and the chance that the episode goes on.
class ParticleOutcomes final : public OutcomeModel {
 public:
  ParticleOutcomes(const Scope& scope, const ParticleModelConfig& config);

  Tensor reward_from(const Tensor& h) const;        // [..., K + 1, width] -> [...]
  Bernoulli continues_from(const Tensor& h) const;  // Needs the continue head.
  Tensor reward(const Tensor& features) const override;
  Tensor discount(const Tensor& features) const override;

 private:
  Tensor h_in(const Tensor& features) const { return slice(unflatten(features, -1, {tokens_, -1}), -1, 0, width_); }

  int64_t tokens_, width_;
  double discount_;
  Aggregator aggregator_;
  Head head_;
  std::optional<Head> continue_;
};

// DLPWM (Ferraro et al., 2025): DDLP's particles (Daniel and Tamar, 2024), with actions and rewards.
//
// A state holds the last C = `context` frames, and what follows from them:
//   "latents" [N, C, K + 1, 6 + F], "actions" [N, C, A] that led to them, "seen" [N, C]
//   "input"   [N, K + 1, ...]: the policy input, which starts with h
//   "glimpse" [N, K, side, side, 3]: for following the particles into a next frame; only infer() keeps it
class ParticleModel final : public WorldModel {
 public:
  // Throws InputError if the sizes do not suit the frame or each other.
  ParticleModel(const Scope& scope, const ParticleModelConfig& config, int64_t frame_size, int64_t actions);

  State blank(int64_t count) const override;
  int64_t feature_width() const override;
  Tensor features(const State& state) const override { return flatten(state.at("input"), -2); }
  const OutcomeModel& outcomes() const override { return outcomes_; }

  State infer(const State& start, const Batch& batch, const RandomKey& key) const override;  // Takes the means.
  // Each sequence starts afresh, and counts only up to its first jump to another episode.
  Observation observe(const State& start, const Batch& batch, const Tensor& updates,
                      const RandomKey& key) const override;
  State imagine(const State& state, const Tensor& action, const RandomKey& key) const override;
  NamedTensors decode(const State& state) const override;

  // The means [T, B, ...] of the posterior for the first `seen` frames, and of the prior from then on.
  Particles foresee(const Batch& batch, int64_t seen) const;

  const ParticleEncoder& encoder() const { return encoder_; }
  const ParticleDecoder& decoder() const { return decoder_; }
  const ParticleDynamics& dynamics() const { return dynamics_; }

 private:
  State see(const State& state, const Batch& row) const;
  State advance(const State& state, const Tensor& action, const Sampler& sampler) const;
  State states_along(const Tensor& latents, const Tensor& h, const Tensor& actions) const;

  ParticleModelConfig config_;
  int64_t actions_;
  ParticleEncoder encoder_;
  ParticleDecoder decoder_;
  ParticleDynamics dynamics_;
  ParticleOutcomes outcomes_;
};

// Drops the oldest of window [N, C, ...], and appends latest [N, ...].
Tensor slid(const Tensor& window, const Tensor& latest);

}  // namespace bricks
