#pragma once

#include "wm/codecs.h"
#include "wm/rssm.h"
#include "wm/spaces.h"
#include "wm/world_model.h"

namespace bricks {

// What ties the state to the frames.
enum class ImageLoss : uint8_t {
  linear_decoder,   // Squared error of an unbounded picture, as in 2023.
  sigmoid_decoder,  // Squared error of a picture within 0..1, as in 2024.
  redundancy,       // No decoder: the state must correlate with the frame's embedding, as in R2-Dreamer.
};

struct DreamerModelConfig {
  CodecConfig codec;
  RssmConfig rssm;
  OutcomeConfig outcomes;
  KlBalance kl;
  ImageLoss image_loss = ImageLoss::linear_decoder;
  double image_scale = 1;
  double redundancy_scale = 0, redundancy_off_diagonal = 0;
  StateCodecConfig state = {};
};

// The world model of DreamerV3 (Hafner et al., 2023), in either recipe: one RSSM between encoders and heads.
// An observation's trace "embed" [T, B, embedding_width()] is what the encoders gave.
class DreamerModel final : public WorldModel {
 public:
  DreamerModel(const Scope& scope, const DreamerModelConfig& config, const Spaces& spaces);

  int64_t embedding_width() const { return embedding_width_; }

  State blank(int64_t count) const override { return Latent::blank(rssm_.size(), count).named(); }
  int64_t feature_width() const override { return rssm_.size().features(); }
  Tensor features(const State& state) const override { return Latent::in(state).features(); }
  const Outcomes& outcomes() const override { return outcomes_; }

  State infer(const State& start, const Batch& batch, const RandomKey& key) const override;
  Observation observe(const State& start, const Batch& batch, const Tensor& updates,
                      const RandomKey& key) const override;
  State imagine(const State& state, const Tensor& action, const RandomKey& key) const override;
  NamedTensors decode(const State& state) const override;

 private:
  Tensor embed(const Batch& batch) const;
  Tensor picture(const Latent& latent) const;

  DreamerModelConfig config_;
  int64_t embedding_width_;
  std::optional<Encoder> encoder_;
  std::optional<Mlp> state_encoder_;
  Rssm rssm_;
  Outcomes outcomes_;
  std::optional<Decoder> decoder_;
  std::optional<Head> state_decoder_;
  std::optional<Linear> projector_;  // In the decoders' place.
};

}  // namespace bricks
