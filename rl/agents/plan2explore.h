#pragma once

#include "nn/layers.h"

namespace bricks {

struct EnsembleConfig {
  int64_t members = 0, units = 0;
  double scale_rate = 0;  // How fast the rewards' running mean follows.
  LayerStyle style;
};

// Predictors of the next frame's embedding. They differ only in their first weights, so they come to agree where there
// is data and keep disagreeing where there is none.
class Ensemble {
 public:
  Ensemble(const Scope& scope, const EnsembleConfig& config, int64_t inputs, int64_t embedding_width);

  // features [..., F] are of the states in which the actions [..., A] are taken. Both give [...].
  // The members' mean distance from the truth. Its gradient reaches only their weights.
  Tensor error(const Tensor& features, const Tensor& actions, const Tensor& next_embeddings) const;
  // The unbiased variance over the members, averaged over the embedding.
  Tensor disagreement(const Tensor& features, const Tensor& actions) const;

  // Moves a running mean towards that of `disagreement`, and divides by it: disagreement shrinks as the members learn.
  Tensor normalise(const Tensor& disagreement) const;

 private:
  Tensors predict(const Tensor& features, const Tensor& actions) const;  // [..., embedding] from each member.

  EnsembleConfig config_;
  Linear hidden_;  // Of all members, side by side.
  BlockLinear out_;
  Variable scale_;
};

}  // namespace bricks
