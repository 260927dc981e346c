#pragma once

#include "nn/layers.h"

namespace bricks {

struct FusionConfig {
  int64_t width = 0, layers = 0;
  int64_t inner = 0;         // Width inside an expert.
  int64_t router_units = 0;  // Width inside a router.
  LayerStyle style;
};

// ModularAgent's task-aware modular fusion: a clip's embedding e and a frame's features x pass through layers of two
// experts each, which are mixed as the prompt's embedding τ decides.
//
//   z⁰ = W [√d e; x]      zˡ = zˡ⁻¹ + (1 - pˡ) semanticˡ(zˡ⁻¹) + pˡ dynamicˡ(zˡ⁻¹)      pˡ = routerˡ(τ)
class Fusion {
 public:
  Fusion(const Scope& scope, const FusionConfig& config, int64_t embedding_width, int64_t inputs, int64_t outputs);

  // frame: [..., inputs]; clip: [..., d], of unit length, or zeros where there is none; prompt: [..., d]. The leading
  // axes broadcast. Gives [..., outputs], which start at zero.
  Tensor operator()(const Tensor& frame, const Tensor& clip, const Tensor& prompt) const;

  Tensor routing(const Tensor& prompt) const;  // [..., d] -> [..., layers]: pˡ, the share of the dynamic expert.

 private:
  // A norm, a gated GELU layer, a linear map and a learned scale. The residual is the layer's, not the expert's.
  struct Expert {
    Expert(const Scope& scope, const FusionConfig& config);
    Tensor operator()(const Tensor& z) const;

    Norm norm;
    Linear expand, contract;
    Param scale;
  };

  struct Router {
    Router(const Scope& scope, const FusionConfig& config, int64_t embedding_width);
    Tensor operator()(const Tensor& prompt) const;  // [..., 1], which starts at one half.

    Norm norm;
    Linear hidden, out;
  };

  struct Layer {
    Expert semantic, dynamic;
    Router router;
  };

  Linear from_frame_, from_clip_;
  Param no_clip_;
  std::vector<Layer> layers_;
  Norm norm_;
  Linear out_;
};

}  // namespace bricks
