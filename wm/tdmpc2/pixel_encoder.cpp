#include "wm/tdmpc2/pixel_encoder.h"

#include <fmt/core.h>

#include <cmath>

#include "wm/codecs.h"

namespace bricks {
namespace {

struct Stage {
  int kernel, stride;
};

constexpr std::array<Stage, 4> kStages{{{7, 2}, {5, 2}, {3, 2}, {3, 1}}};
constexpr int64_t kSmallestFrame = 39;      // Leaves one pixel after the last stage.
constexpr int64_t kExactIndices = 1 << 24;  // Pixel numbers are computed as floats.

}  // namespace

Tensor stack_frames(const Tensor& frames, int64_t count) {
  Tensors parts;
  for (int64_t first = 0; first < count; ++first)
    parts.push_back(slice(frames, 0, first, frames.extent(0) - count + 1 + first));
  return concat(parts);
}

Tensor repeat_first_frames(const Tensor& frames, const Tensor& is_first, int64_t count) {
  Tensor result = slice(frames, 0, count - 1, frames.extent(0)), has_begun = 0.f;
  for (int64_t row = count - 1; row > 0; --row) {
    has_begun = maximum(has_begun, reshape(select(is_first, 0, row), {1, -1, 1, 1, 1}));
    const Tensor earlier = where(has_begun, slice(result, 0, 0, 1), slice(frames, 0, row - 1, row));
    result = concat({cast(earlier, frames.dtype()), result}, 0);
  }
  return result;
}

Tensor random_shift(const Tensor& images, int64_t limit, const RandomKey& key) {
  if (limit == 0) return images;
  const int64_t count = images.extent(0), height = images.extent(1), width = images.extent(2);
  if (count > 1 && count * height * width > kExactIndices) {
    return concat({random_shift(slice(images, 0, 0, count / 2), limit, key.derive(2)),
                   random_shift(slice(images, 0, count / 2, count), limit, key.derive(3))},
                  0);
  }
  const auto sources = [&](int64_t extent, const RandomKey& own) {  // [N, extent]
    const auto reach = static_cast<float>(limit);
    const Tensor offset = floor(own.uniform({count, 1}) * (2 * reach + 1)) - reach;
    return clamp(arange(extent) + offset, 0.f, static_cast<float>(extent - 1));
  };
  const Tensor rows = unsqueeze(arange(count), 1) * static_cast<float>(height) + sources(height, key.derive(0));
  const Tensor pixels = unsqueeze(rows, 2) * static_cast<float>(width) + unsqueeze(sources(width, key.derive(1)), 1);
  return take(flatten(images, 0, 2), pixels);
}

PixelEncoder::PixelEncoder(const Scope& scope, const Config& config, int64_t frame_size)
    : path_(scope.path()), shift_(config.shift) {
  if (frame_size < kSmallestFrame) {
    throw InputError(
        fmt::format("frame_size {} is too small for this encoder; give {} or more", frame_size, kSmallestFrame));
  }
  int64_t inputs = 3 * config.frames, side = frame_size;
  for (const auto [kernel, stride] : kStages) {
    const Scope own = scope / fmt::format("conv{}", layers_.size());
    const Initializer initial = init::uniform(1 / std::sqrt(inputs * kernel * kernel));
    layers_.push_back({own.param("weight", {kernel, kernel, inputs, config.channels}, initial),
                       own.param("bias", {config.channels}, initial), stride});
    inputs = config.channels;
    side = (side - kernel) / stride + 1;
  }
  width_ = side * side * config.channels;
}

Tensor PixelEncoder::operator()(const Tensor& stacks, const RandomKey& key) const {
  const Label label(path_);
  return with_one_batch_axis(stacks, 3, [&](const Tensor& images) {
    // Aligned before the shift, which then moves each pixel as one wide word.
    Tensor x = unit_pixels(random_shift(aligned_for_gpu(images, 3), shift_, key)) - 0.5f;
    for (const Layer& layer : layers_) {
      x = convolve(aligned_for_gpu(x, 3), aligned_for_gpu(layer.weight, 2), layer.stride, 0) + layer.bias;
      if (&layer != &layers_.back()) x = relu(x);
    }
    return flatten(permute(x, {0, 3, 1, 2}), 1);  // Channel first, which decides what SimNorm groups together.
  });
}

}  // namespace bricks
