#pragma once

#include "nn/convolution.h"
#include "wm/latent.h"

namespace bricks {

// An image encoder and the decoder that mirrors it.
struct CodecConfig {
  std::vector<int64_t> channels;  // After each of the encoder's stages, which halve the resolution.
  // As in 2024: 5x5 convolutions with pooling and upsampling. Otherwise 4x4 ones at stride 2.
  bool pooling = false;
  // With `blocks` above 0, the decoder reads h block by block, and z through one layer of `stoch_units`.
  int64_t blocks = 0, stoch_units = 0;
  LayerStyle style;

  // [side, side, channels] of the map between the two. Throws InputError if the stages do not fit the frames.
  Shape map_shape(int64_t frame_size) const;
};

// An MLP that encodes the symlog of a state vector, and one of the same size that decodes it.
struct StateCodecConfig {
  MlpConfig trunk;
  double scale = 1;  // Of the loss.
};

// u8 [...] -> 0..1. All pixels pass through here, in training and in acting.
Tensor unit_pixels(const Tensor& image);

// [..., H, W, C] -> [...]
Tensor sum_over_pixels(const Tensor& x);

class Encoder {
 public:
  Encoder(const Scope& scope, const CodecConfig& config);
  Tensor operator()(const Tensor& image) const;  // u8 [..., H, W, 3] -> [..., side, side, channels]

 private:
  std::vector<ConvolutionLayer> stages_;
};

class Decoder {
 public:
  Decoder(const Scope& scope, const CodecConfig& config, int64_t frame_size, const LatentSize& latent, int64_t outputs);
  // One that reads plain features [..., features], and so has no blocks.
  Decoder(const Scope& scope, const CodecConfig& config, int64_t frame_size, int64_t features, int64_t outputs)
      : Decoder(scope, config, frame_size, LatentSize{.deter = features}, outputs) {}

  // [..., H, W, outputs], unbounded and centred on 0.
  Tensor operator()(const Latent& latent) const;
  Tensor operator()(const Tensor& features) const;

 private:
  // One of the two makes the first feature map.
  std::function<Tensor(const Tensor&)> linear_stem_;
  std::function<Tensor(const Latent&)> block_stem_;
  std::vector<ConvolutionLayer> stages_;
};

}  // namespace bricks
