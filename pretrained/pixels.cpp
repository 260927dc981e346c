#include "pretrained/pixels.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace bricks {
namespace {

constexpr int kBilinear = 2, kBicubic = 3;  // Pillow's numbers for its filters.

// Keys' kernel, with the given slope at distance 1.
double cubic(double distance, double slope) {
  const double x = std::abs(distance);
  if (x < 1) return ((slope + 2) * x - (slope + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * slope : 0;
}

// Resamples the last axis of 8-bit values as Pillow does. The filter widens when it shrinks an image and is
// renormalised at the edges, and its weights have 22 bits. Each half of those gives sums that a float holds exactly, so
// that every value is rounded the same way as Pillow's.
Tensor resample(const Tensor& x, int64_t to, bool is_cubic) {
  constexpr float kHalf = 1 << 11;
  const int64_t from = x.extent(-1);
  const double scale = static_cast<double>(from) / static_cast<double>(to);
  std::vector<float> high, low;
  std::vector<double> taps(from);
  for (int target = 0; target < to; ++target) {
    for (int source = 0; source < from; ++source) {
      const double distance = (source + 0.5 - (target + 0.5) * scale) / std::max(scale, 1.);
      taps[source] = is_cubic ? cubic(distance, -0.5) : std::max(0., 1 - std::abs(distance));
    }
    const double total = std::reduce(taps.begin(), taps.end());
    for (const double tap : taps) {
      const auto weight = static_cast<float>(std::round(tap / total * kHalf * kHalf));
      high.push_back(std::floor(weight / kHalf));
      low.push_back(weight - high.back() * kHalf);
    }
  }
  const auto product = [&](const std::vector<float>& half) { return matmul(x, transpose(Tensor(half, {to, from}))); };
  return clamp(floor((product(high) + floor(product(low) / kHalf)) / kHalf + 0.5f), 0.f, 255.f);
}

}  // namespace

Preprocessor::Preprocessor(const PretrainedModel& model, int64_t side) : side_(side) {
  const ModelConfig config(model.file("preprocessor_config.json"));
  const double filter = config.number("resample", kBilinear);
  if (filter != kBilinear && filter != kBicubic)
    refuse_model_file(config.file(), "resample is neither 2 (bilinear) nor 3 (bicubic)");
  is_cubic_ = filter == kBicubic;
  const bool normalizes = config.number("do_normalize", 1) != 0;
  const double unit = config.number("do_rescale", 1) != 0 ? 1 / config.number("rescale_factor", 1. / 255) : 1;
  for (const std::string channel : {"0", "1", "2"}) {
    mean_.push_back(static_cast<float>(normalizes ? unit * config.number("image_mean/" + channel, NAN) : 0));
    deviation_.push_back(static_cast<float>(normalizes ? unit * config.number("image_std/" + channel, NAN) : unit));
    if (!std::isfinite(mean_.back() / deviation_.back()))
      refuse_model_file(config.file(), "image_mean and image_std need three numbers each");
  }
}

Tensor Preprocessor::operator()(const Tensor& frames) const {
  if (frames.dtype() != DType::u8 || frames.rank() != 4 || frames.extent(3) != 3 || frames.size() == 0) {
    throw InputError(fmt::format("frames must be u8 [rows, height, width, 3], not {}", to_string(frames)));
  }
  const Label label("preprocessor");
  const auto pass = [&](const Tensor& x) { return transpose(resample(x, side_, is_cubic_)); };  // Across, then down.
  const Tensor resized = permute(pass(pass(permute(cast(frames, DType::f32), {0, 3, 1, 2}))), {0, 2, 3, 1});
  return (resized - Tensor(mean_, {3})) / Tensor(deviation_, {3});
}

Tensor bicubic_interpolation(int64_t from, int64_t to) {
  std::vector<float> weights(from * to);
  for (int target = 0; target < to; ++target) {
    const double centre = (target + 0.5) * static_cast<double>(from) / static_cast<double>(to) - 0.5;
    for (int tap = -1; tap <= 2; ++tap) {
      const double source = std::floor(centre) + tap;
      weights[std::clamp<int64_t>(std::lround(source), 0, from - 1) * to + target] +=
          static_cast<float>(cubic(source - centre, -0.75));
    }
  }
  return {weights, {from, to}};
}

}  // namespace bricks
