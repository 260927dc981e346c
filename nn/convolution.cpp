#include "nn/convolution.h"

#include <fmt/format.h>

#include "tensor/device.h"

namespace bricks {
namespace {

// The pooling rewrite does 36/25 of the arithmetic, which pays only on a GPU and up to this many input channels.
constexpr int64_t kThinChannels = 32;

// [..., 4 C] -> [..., C]
Tensor largest_quarter(const Tensor& x) {
  const auto [first, second, third, fourth] = split<4>(x);
  return maximum(maximum(first, second), maximum(third, fourth));
}

// [5, 5, I, O] -> [3, 3, 4, I, 4 O]. The four outputs of a 2x2 cell together read 6x6 pixels, which are 3x3 cells.
// Axis 2 is the input pixel's place in its cell, and the last axis starts with the output pixel's place in its own.
Tensor cell_weights(const Tensor& weight) {
  if (weight.rank() != 4 || weight.extent(0) != 5 || weight.extent(1) != 5) {
    throw Error(fmt::format("the resampling convolutions take weights [5, 5, I, O], not {}", to_string(weight)));
  }
  Tensors shifted;
  for (const int row : {0, 1}) {
    for (const int column : {0, 1}) shifted.push_back(pad(pad(weight, 0, row, 1 - row), 1, column, 1 - column));
  }
  return reshape(space_to_depth(reshape(concat(shifted), {1, 6, 6, -1}), 2), {3, 3, 4, weight.extent(2), -1});
}

Tensor convolve_aligned(const Tensor& x, const Tensor& weight, int stride, int padding) {
  return slice(convolve(aligned_for_gpu(x, 3), aligned_for_gpu(aligned_for_gpu(weight, 2), 3), stride, padding), 3, 0,
               weight.extent(3));
}

Tensor convolve_cells(const Tensor& x, const Tensor& weight) { return convolve_aligned(x, weight, 1, 1); }

// Repeats the first and the last entry along an axis. `then` goes over the three parts one by one, so that each can be
// written straight into the result.
template <class Then>
Tensor continue_edges(const Tensor& x, int axis, int64_t margin, const Then& then) {
  Shape shape = x.shape();
  shape[axis] = margin;
  const Tensor first = slice(x, axis, 0, 1), last = slice(x, axis, -1, x.extent(axis));
  return concat({then(broadcast_to(first, shape)), then(x), then(broadcast_to(last, shape))}, axis);
}

Param convolution_weight(const Scope& scope, int64_t inputs, int64_t outputs, Resampling resampling,
                         const LayerStyle& style, ConvolutionLayer::Role role) {
  const int64_t kernel = resampling == Resampling::stride || resampling == Resampling::transposed ? 4 : 5;
  const Fans fans{kernel * kernel * inputs, kernel * kernel * outputs};
  return scope.param("weight", {kernel, kernel, inputs, outputs},
                     role == ConvolutionLayer::Role::hidden ? style.hidden_weights(fans) : style.output_weights(fans));
}

}  // namespace

Tensor aligned_for_gpu(const Tensor& x, int axis) {
  const int64_t missing = (8 - x.extent(axis) % 8) % 8;
  return missing > 0 && current_device()->target().gpu ? pad(x, axis, 0, missing) : x;
}

Tensor max_pool(const Tensor& x) { return largest_quarter(space_to_depth(x, 2)); }

Tensor upsample(const Tensor& x) { return depth_to_space(concat({x, x, x, x}), 2); }

Tensor convolve_and_pool(const Tensor& x, const Tensor& weight) {
  return largest_quarter(convolve_cells(space_to_depth(x, 2), flatten(cell_weights(weight), 2, 3)));
}

// The four pixels of an upsampled cell are equal, so their weights add up.
Tensor upsample_and_convolve(const Tensor& x, const Tensor& weight) {
  return depth_to_space(convolve_cells(x, sum(cell_weights(weight), 2)), 2);
}

Tensor convolve_with_edges(const Tensor& x, const Tensor& weight, int stride) {
  const int64_t margin = weight.extent(0) / 2;
  const auto widened = [&](const Tensor& rows) { return continue_edges(rows, 2, margin, std::identity()); };
  return convolve_aligned(continue_edges(x, 1, margin, widened), weight, stride, 0);
}

// Tap i of the output pixel at place p of its cell reads the doubled image (p + i - 1.5) / 2 from the cell's centre,
// which is a blend of that cell and a neighbour.
Tensor interpolate_and_convolve(const Tensor& x, const Tensor& weight) {
  const Tensor place = reshape(arange(2), {2, 1}), tap = arange(3), cell = reshape(arange(3) - 1.f, {3, 1, 1});
  const Tensor shares = relu(1.f - abs(0.5f * (place + tap - 1.5f) - cell));  // [cell, place, tap]
  const Tensor blend = reshape(shares, {3, 1, 2, 1, 3, 1}) * reshape(shares, {1, 3, 1, 2, 1, 3});
  const Tensor blended = matmul(reshape(blend, {36, 9}), reshape(weight, {9, -1}));
  const Tensor by_cell = flatten(transpose(reshape(blended, {3, 3, 4, weight.extent(2), -1}), 2, 3), 3);
  return depth_to_space(convolve_with_edges(x, by_cell), 2);
}

Tensor group_normalize(const Tensor& x, int64_t groups, double epsilon) {
  const Tensor by_group = transpose(unflatten(flatten(x, 1, 2), 2, {groups, -1}), 1, 2);  // [N, groups, pixels, C]
  const Tensor normalized = reshape(layer_normalize(flatten(by_group, 2), epsilon), by_group.shape());
  return reshape(transpose(normalized, 1, 2), x.shape());
}

ConvolutionLayer::ConvolutionLayer(const Scope& scope, int64_t inputs, int64_t outputs, Resampling resampling,
                                   const LayerStyle& style, Role role)
    : path_(scope.path()),
      resampling_(resampling),
      weight_(convolution_weight(scope, inputs, outputs, resampling, style, role)),
      bias_(scope, "bias", outputs, role == Role::hidden ? style.hidden_bias() : Bias::yes) {
  if (role == Role::hidden) norm_.emplace(scope / "norm", outputs, style);
}

Tensor ConvolutionLayer::resample(const Tensor& x) const {
  if (resampling_ == Resampling::stride) return convolve(x, weight_, 2, 1);
  if (resampling_ == Resampling::transposed) return convolve_transposed(x, weight_, 2, 1);
  if (resampling_ == Resampling::upsample) return upsample_and_convolve(x, weight_);
  if (current_device()->target().gpu && x.extent(-1) <= kThinChannels) return convolve_and_pool(x, weight_);
  return max_pool(convolve(x, weight_, 1, 2));
}

Tensor ConvolutionLayer::operator()(const Tensor& x) const {
  const Label label(path_);
  const Tensor y = bias_(resample(x));  // A bias commutes with pooling.
  return norm_ ? silu((*norm_)(y)) : y;
}

}  // namespace bricks
