#pragma once

#include "nn/layers.h"

namespace bricks {

// Images are [N, height, width, channels] and weights [kernel, kernel, inputs, outputs].

// A GPU's tensor cores want channel counts that are multiples of 8, so there zeros fill `axis` up to one.
Tensor aligned_for_gpu(const Tensor& x, int axis);

Tensor max_pool(const Tensor& x);  // Over 2x2 pixels.
Tensor upsample(const Tensor& x);  // Repeats each pixel 2x2.

// Exact rewrites for 5x5 weights. Each is a 3x3 convolution at the lower resolution, with four times the channels on
// the side of the higher one: thin channels are what makes convolutions slow.
Tensor convolve_and_pool(const Tensor& x, const Tensor& weight);      // max_pool(convolve(x, weight, 1, 2))
Tensor upsample_and_convolve(const Tensor& x, const Tensor& weight);  // convolve(upsample(x), weight, 1, 2)

// Convolutions that continue an image's edges outwards, so that a stride of 1 keeps its size. The kernel is odd.
Tensor convolve_with_edges(const Tensor& x, const Tensor& weight, int stride = 1);
// The same with 3x3 weights, after a bilinear doubling whose pixel j reads position (j + 0.5) / 2 - 0.5. The doubled
// image is never made.
Tensor interpolate_and_convolve(const Tensor& x, const Tensor& weight);

// Standardises each image within each of `groups` equal slices of its channels, without gain or shift.
Tensor group_normalize(const Tensor& x, int64_t groups, double epsilon);

// How a layer halves or doubles the resolution.
enum class Resampling : uint8_t {
  stride,      // Halves: 4x4 at stride 2.
  pool,        // Halves: 5x5, then max-pooling.
  transposed,  // Doubles: transposed 4x4 at stride 2.
  upsample,    // Doubles: nearest upsampling, then 5x5.
};

// One stage of an image encoder or decoder.
class ConvolutionLayer {
 public:
  enum class Role : bool { hidden, output };  // A norm and SiLU follow a hidden layer.

  ConvolutionLayer(const Scope& scope, int64_t inputs, int64_t outputs, Resampling resampling, const LayerStyle& style,
                   Role role = Role::hidden);

  Tensor operator()(const Tensor& x) const;

 private:
  Tensor resample(const Tensor& x) const;

  std::string path_;
  Resampling resampling_;
  Param weight_;
  Offset bias_;
  std::optional<Norm> norm_;
};

}  // namespace bricks
