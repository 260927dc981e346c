#pragma once

#include "pretrained/batches.h"
#include "pretrained/pixels.h"
#include "pretrained/weights.h"

namespace bricks {

// DINOv2 (Oquab et al., 2023) on a grid of 8 x 8 patches, which is 112 x 112 pixels: enough for a small frame.
class Dinov2 {
 public:
  static constexpr int64_t kGrid = 8;

  Dinov2(const PretrainedModel& model, Weights&& weights);

  static int64_t width(const PretrainedModel& model);  // Of the features.

  // u8 [N, H, W, 3] -> [N, width]: the class token, then the mean of the patch tokens.
  Tensor features(const Tensor& frames) const;
  Batches feature_batches() const;  // The same, for any number of frames.

 private:
  TransformerConfig config_;
  int64_t patch_;
  Preprocessor preprocess_;
  Linear embed_patches_;
  Variable class_token_, positions_;
  Transformer tower_;
};

}  // namespace bricks
