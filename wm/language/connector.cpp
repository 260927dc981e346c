#include "wm/language/connector.h"

#include "tensor/scan.h"
#include "wm/language/embeddings.h"

namespace bricks {

Connector::Connector(const Scope& scope, const TransitionConfig& config, int64_t embedding_width)
    : transition_(scope, config, embedding_width),
      first_deter_(scope / "first", embedding_width, config.core.size.deter,
                   {config.core.hidden, 2, config.core.style}) {}

Latent Connector::first_state(const Tensor& embeddings, const RandomKey& key) const {
  const Tensor deter = first_deter_(as_input(embeddings));
  return {deter, flatten(transition_.prior(deter).sample(key), -2)};
}

Tensor Connector::loss(const Tensor& clips, const OneHot& posterior, const Tensor& stochs, const RandomKey& key) const {
  const Tensor never_first = zeros({clips.extent(0), clips.extent(1)});
  const Tensor deters =
      transition_.follow(first_state(select(clips, 0, 0), key), stop_gradient(stochs), as_input(clips), never_first);
  return is_present(clips) * kl(transition_.prior(deters), stop_gradient(posterior));
}

Connector::Sequence Connector::unfold(const Tensor& embeddings, int64_t steps, Draw draw, const RandomKey& key) const {
  const Latent first = first_state(embeddings, key.derive(0));
  Scan time(steps);
  const Tensor deter = transition_.advance({time.carry(first.deter), time.carry(first.stoch)}, as_input(embeddings));
  const OneHot prior = transition_.prior(deter);
  const Tensor stoch = flatten(draw == Draw::mode ? prior.mode() : prior.sample(key.derive(1).at(time)), -2);
  time.advance({deter, stoch});
  return {time.stack(stoch), {time.stack(prior.probabilities)}};
}

Aligner::Residual::Residual(const Scope& scope, int64_t inputs, int64_t outputs, const LayerStyle& style)
    : block_(scope, inputs, outputs, style) {
  if (inputs != outputs) skip_.emplace(scope / "skip", inputs, outputs, style);
}

Aligner::Aligner(const Scope& scope, int64_t embedding_width, int64_t units, const LayerStyle& style)
    : outer_down_(scope / "outer_down", embedding_width, 2 * units, style),
      inner_down_(scope / "inner_down", 2 * units, units, style),
      first_middle_(scope / "middle0", units, units, style),
      second_middle_(scope / "middle1", units, units, style),
      inner_up_(scope / "inner_up", 2 * units, 2 * units, style),
      outer_up_(scope / "outer_up", 4 * units, embedding_width, style) {}

Tensor Aligner::operator()(const Tensor& embeddings) const {
  const Tensor outer = outer_down_(as_input(embeddings)), inner = inner_down_(outer);
  const Tensor joined = concat({second_middle_(first_middle_(inner)), inner});
  return unit_length(outer_up_(concat({joined + inner_up_(joined), outer})));
}

// The noise is a unit vector too, which leaves a cosine of about 0.71.
Tensor Aligner::loss(const Tensor& clips, const RandomKey& key) const {
  const Tensor noisy = unit_length(clips + unit_length(key.normal(clips.shape())));
  return is_present(clips) * (1.f - dot((*this)(noisy), clips));
}

}  // namespace bricks
