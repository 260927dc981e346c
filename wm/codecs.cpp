#include "wm/codecs.h"

#include <fmt/format.h>

namespace bricks {
namespace {

// [..., H, W, C] -> [..., H', W', C']
Tensor through(const std::vector<ConvolutionLayer>& stages, const Tensor& images) {
  return with_one_batch_axis(images, 3, [&](Tensor x) {
    for (const ConvolutionLayer& stage : stages) x = stage(x);
    return x;
  });
}

// A latent becomes a feature map by one linear layer, with no norm or activation.
class LinearStem {
 public:
  LinearStem(const Scope& scope, const CodecConfig& config, const LatentSize& latent, const Shape& map)
      : map_(map), input_(scope / "input", latent.features(), element_count(map), config.style) {}

  Tensor operator()(const Tensor& features) const { return unflatten(input_(features), -1, map_); }

 private:
  Shape map_;
  Linear input_;
};

// Each block of h fills its own share of the channels, at every pixel. z adds to all of them.
class BlockStem {
 public:
  BlockStem(const Scope& scope, const CodecConfig& config, const LatentSize& latent, const Shape& map)
      : map_(map),
        blocks_(config.blocks),
        from_deter_(scope / "deter", blocks_, latent.deter, element_count(map), config.style),
        from_stoch_(scope / "stoch", latent.stoch(), element_count(map), {config.stoch_units, 1, config.style}),
        norm_(scope / "norm", map.back(), config.style) {}

  Tensor operator()(const Latent& latent) const {
    const Tensor by_block = unflatten(from_deter_(latent.deter), -1, {blocks_, map_[0] * map_[1], -1});
    const Tensor by_pixel = flatten(transpose(by_block, -3, -2), -3);
    return silu(norm_(unflatten(by_pixel + from_stoch_(latent.stoch), -1, map_)));
  }

 private:
  Shape map_;
  int64_t blocks_;
  BlockLinear from_deter_;
  Head from_stoch_;
  Norm norm_;
};

}  // namespace

Shape CodecConfig::map_shape(int64_t frame_size) const {
  int64_t side = frame_size;
  for (size_t stage = 0; stage < channels.size(); ++stage, side /= 2) {
    if (side % 2 != 0) {
      throw InputError(fmt::format("frame_size {} cannot be halved {} times; change it, or list fewer encoder.channels",
                                   frame_size, channels.size()));
    }
  }
  return {side, side, channels.back()};
}

Tensor unit_pixels(const Tensor& image) { return image * (1.f / 255); }

Tensor sum_over_pixels(const Tensor& x) { return sum(flatten(x, -3), -1); }

Encoder::Encoder(const Scope& scope, const CodecConfig& config) {
  int64_t inputs = 3;
  for (const int64_t outputs : config.channels) {
    stages_.emplace_back(scope / fmt::format("conv{}", stages_.size()), inputs, outputs,
                         config.pooling ? Resampling::pool : Resampling::stride, config.style);
    inputs = outputs;
  }
}

Tensor Encoder::operator()(const Tensor& image) const { return through(stages_, unit_pixels(image) - 0.5f); }

Decoder::Decoder(const Scope& scope, const CodecConfig& config, int64_t frame_size, const LatentSize& latent,
                 int64_t outputs) {
  const Shape map = config.map_shape(frame_size);
  if (config.blocks == 0) {
    linear_stem_ = LinearStem(scope, config, latent, map);
  } else {
    block_stem_ = BlockStem(scope, config, latent, map);
  }
  for (size_t level = config.channels.size(); level-- > 0;) {
    stages_.emplace_back(scope / fmt::format("conv{}", stages_.size()), config.channels[level],
                         level > 0 ? config.channels[level - 1] : outputs,
                         config.pooling ? Resampling::upsample : Resampling::transposed, config.style,
                         level > 0 ? ConvolutionLayer::Role::hidden : ConvolutionLayer::Role::output);
  }
}

Tensor Decoder::operator()(const Latent& latent) const {
  return block_stem_ ? through(stages_, block_stem_(latent)) : (*this)(latent.features());
}

Tensor Decoder::operator()(const Tensor& features) const { return through(stages_, linear_stem_(features)); }

}  // namespace bricks
