#include "wm/dreamer/model.h"

namespace bricks {

DreamerModel::DreamerModel(const Scope& scope, const DreamerModelConfig& config, const Spaces& spaces)
    : config_(config),
      embedding_width_((has_frames(spaces.observed) ? element_count(config.codec.map_shape(spaces.frame_size)) : 0) +
                       (has_state(spaces.observed) ? config.state.trunk.units : 0)),
      encoder_(has_frames(spaces.observed) ? std::optional(Encoder(scope / "encoder", config.codec)) : std::nullopt),
      rssm_(scope / "rssm", config.rssm, spaces.actions, embedding_width_),
      outcomes_(scope, config.outcomes, feature_width()) {
  if (has_state(spaces.observed))
    state_encoder_.emplace(scope / "state_encoder", spaces.state_size, config.state.trunk);
  if (config.image_loss == ImageLoss::redundancy) {
    const Fans fans{feature_width(), embedding_width_};
    projector_.emplace(scope / "projector", fans.in, fans.out, config.codec.style.output_weights(fans), Bias::no);
    return;
  }
  if (encoder_) decoder_.emplace(scope / "decoder", config.codec, spaces.frame_size, rssm_.size(), 3);
  if (state_encoder_)
    state_decoder_.emplace(scope / "state_decoder", feature_width(), spaces.state_size, config.state.trunk);
}

Tensor DreamerModel::embed(const Batch& batch) const {
  Tensors parts;
  if (encoder_) parts.push_back(flatten((*encoder_)(batch.image), -3));
  if (state_encoder_) parts.push_back((*state_encoder_)(symlog(batch.state)));
  return parts.size() == 1 ? parts[0] : concat(parts);
}

State DreamerModel::infer(const State& start, const Batch& batch, const RandomKey& key) const {
  return rssm_.observe(Latent::in(start), batch.action, embed(batch), batch.is_first, key).latents.named();
}

Observation DreamerModel::observe(const State& start, const Batch& batch, const Tensor&, const RandomKey& key) const {
  const Tensor embeddings = embed(batch);
  const auto [latents, posterior, prior] =
      rssm_.observe(Latent::in(start), batch.action, embeddings, batch.is_first, key);
  const Tensor divergence = kl(posterior, prior);
  Observation result{.states = latents.named(),
                     .losses = balanced_kl(posterior, prior, config_.kl),
                     .metrics = {{"stat/kl", mean(divergence)}},
                     .traces = {{"embed", embeddings},
                                {"deter", latents.deter},
                                {"stoch", latents.stoch},
                                {"posterior", posterior.probabilities},
                                {"prior", prior.probabilities},
                                {"kl", divergence}}};
  add_all(result.losses, outcomes_.losses(latents.features(), batch));
  if (decoder_) {
    const Tensor decoded = result.traces["decoded"] = picture(latents);
    result.losses["image"] = {sum_over_pixels(square(decoded - unit_pixels(batch.image))), config_.image_scale};
  }
  if (state_decoder_) {
    const Tensor error = (*state_decoder_)(latents.features()) - symlog(batch.state);
    result.losses["state"] = {sum(square(error), -1), config_.state.scale};
  }
  if (projector_) {
    const Tensor projected = (*projector_)(latents.features());
    result.losses["redundancy"] = {
        redundancy_loss(projected, stop_gradient(embeddings), config_.redundancy_off_diagonal),
        config_.redundancy_scale};
  }
  return result;
}

State DreamerModel::imagine(const State& state, const Tensor& action, const RandomKey& key) const {
  return rssm_.imagine(Latent::in(state), action, key).named();
}

Tensor DreamerModel::picture(const Latent& latent) const {
  const Tensor output = (*decoder_)(latent);
  return config_.image_loss == ImageLoss::sigmoid_decoder ? sigmoid(output) : output + 0.5f;
}

NamedTensors DreamerModel::decode(const State& state) const {
  if (!decoder_) return {};
  return {{"prediction", picture(Latent::in(state))}};
}

}  // namespace bricks
