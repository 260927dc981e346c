#include "pretrained/dinov2.h"

#include "tensor/float32_scope.h"

namespace bricks {
namespace {

TransformerConfig dinov2_config(const PretrainedModel& model) {
  TransformerConfig config = model.config().transformer(
      {.width = 768, .heads = 12, .layers = 12, .hidden = 3072, .norm = {.epsilon = 1e-6}}, "gelu");
  config.hidden = config.width * model.config().size("mlp_ratio", 4);
  return config;
}

// The class token's position, then those of the patches, interpolated from the grid that the model was trained on.
Array grid_positions(const Weights& weights, int64_t trained_grid, int64_t width) {
  const Float32Scope exact;
  const int64_t count = 1 + trained_grid * trained_grid;
  const Tensor all = squeeze(weights.array("embeddings.position_embeddings", {1, count, width}), 0);
  const Tensor resample = bicubic_interpolation(trained_grid, Dinov2::kGrid);
  const Tensor planes = unflatten(transpose(slice(all, 0, 1, count)), 1, {trained_grid, trained_grid});
  const Tensor resized = transpose(matmul(transpose(matmul(planes, resample)), resample));
  return concat({slice(all, 0, 0, 1), transpose(flatten(resized, 1))}, 0).array();
}

}  // namespace

Dinov2::Dinov2(const PretrainedModel& model, Weights&& weights)
    : config_(dinov2_config(model)),
      patch_(model.config().size("patch_size", 14)),
      preprocess_(model, kGrid * patch_),
      embed_patches_(
          weights.patch_embedding("embeddings.patch_embeddings.projection", patch_, config_.width, Bias::yes)),
      class_token_(weights.keep(weights.array("embeddings.cls_token", {1, 1, config_.width}))),
      positions_(grid_positions(weights, model.config().size("image_size", 224) / patch_, config_.width)),
      tower_(weights.transformer("encoder.layer", "layernorm", config_,
                                 {"attention.attention.query", "attention.attention.key", "attention.attention.value",
                                  "attention.output.dense", "mlp.fc1", "mlp.fc2", "norm1", "norm2",
                                  "layer_scale1.lambda1", "layer_scale2.lambda1"})) {}

int64_t Dinov2::width(const PretrainedModel& model) { return 2 * dinov2_config(model).width; }

Tensor Dinov2::features(const Tensor& frames) const {
  const Tensor patches = embed_patches_(flatten(space_to_depth(preprocess_(frames), static_cast<int>(patch_)), 1, 2));
  const Tensor class_token = broadcast_to(class_token_.value(), {frames.extent(0), 1, config_.width});
  const Tensor tokens = tower_(concat({class_token, patches}, 1) + positions_.value(), {});
  return concat({select(tokens, 1, 0), mean(slice(tokens, 1, 1, tokens.extent(1)), 1)});
}

Batches Dinov2::feature_batches() const {
  return {[self = *this](const Tensor& frames) { return self.features(frames); },
          1,
          {.cpu = 16, .gpu = 256},
          {2 * config_.width}};
}

}  // namespace bricks
