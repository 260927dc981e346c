#pragma once

#include "pretrained/model.h"

namespace bricks {

// Turns frames into a model's input as its preprocessor_config.json says, but never crops: a frame that is not square
// is squeezed, so that a body keeps its head and feet.
class Preprocessor {
 public:
  Preprocessor(const PretrainedModel& model, int64_t side);

  Tensor operator()(const Tensor& frames) const;  // u8 [N, H, W, 3] -> f32 [N, side, side, 3]

 private:
  int64_t side_;
  bool is_cubic_;
  std::vector<float> mean_, deviation_;
};

// [from, to]: resampling one axis as a product, as PyTorch's bicubic interpolate() does it.
Tensor bicubic_interpolation(int64_t from, int64_t to);

}  // namespace bricks
