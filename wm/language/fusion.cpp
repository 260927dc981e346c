#include "wm/language/fusion.h"

#include "nn/special.h"
#include "wm/language/embeddings.h"

namespace bricks {

Fusion::Expert::Expert(const Scope& scope, const FusionConfig& config)
    : norm(scope / "norm", config.width, config.style),
      expand(scope / "expand", config.width, 2 * config.inner, config.style),
      contract(scope / "contract", config.inner, config.width, config.style),
      scale(scope.param("scale", {config.width}, init::constant(0.1f))) {}

Tensor Fusion::Expert::operator()(const Tensor& z) const {
  const auto [value, gate] = split<2>(expand(norm(z)));
  return scale * contract(value * gelu(gate));
}

Fusion::Router::Router(const Scope& scope, const FusionConfig& config, int64_t embedding_width)
    : norm(scope / "norm", embedding_width, config.style),
      hidden(scope / "hidden", embedding_width, config.router_units, config.style),
      out(scope / "out", config.router_units, 1, config.style, 0) {}

Tensor Fusion::Router::operator()(const Tensor& prompt) const {
  return sigmoid(out(gelu(hidden(norm(as_input(prompt))))));
}

Fusion::Fusion(const Scope& scope, const FusionConfig& config, int64_t embedding_width, int64_t inputs, int64_t outputs)
    : from_frame_(scope / "frame", inputs, config.width, config.style),
      from_clip_(scope / "clip", embedding_width, config.width,
                 config.style.output_weights({embedding_width, config.width}), Bias::no),
      no_clip_(scope.param("no_clip", {config.width}, init::constant(0))),
      norm_(scope / "norm", config.width, config.style),
      out_(scope / "out", config.width, outputs, config.style, 0) {
  for (int64_t index = 0; index < config.layers; ++index) {
    const Scope layer = scope / ("layer" + std::to_string(index));
    layers_.push_back(
        {{layer / "semantic", config}, {layer / "dynamic", config}, {layer / "router", config, embedding_width}});
  }
}

Tensor Fusion::operator()(const Tensor& frame, const Tensor& clip, const Tensor& prompt) const {
  Tensor z = from_frame_(frame) + where(unsqueeze(is_present(clip), -1), from_clip_(as_input(clip)), no_clip_);
  for (const Layer& layer : layers_) z = z + lerp(layer.semantic(z), layer.dynamic(z), layer.router(prompt));
  return out_(norm_(z));
}

Tensor Fusion::routing(const Tensor& prompt) const {
  Tensors shares;
  for (const Layer& layer : layers_) shares.push_back(layer.router(prompt));
  return concat(shares);
}

}  // namespace bricks
