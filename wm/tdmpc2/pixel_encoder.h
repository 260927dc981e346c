#pragma once

#include "nn/parameters.h"
#include "tensor/random.h"

namespace bricks {

// [T, ..., H, W, 3] -> [T - count + 1, ..., H, W, 3 count]: each frame behind those before it, oldest first.
Tensor stack_frames(const Tensor& frames, int64_t count);

// For a window [T, B, H, W, 3] that may cross episodes: in its first `count` rows, frames from before the episode of
// the last of them become that episode's first frame. is_first: [T, B].
Tensor repeat_first_frames(const Tensor& frames, const Tensor& is_first, int64_t count);

// [N, H, W, C]: moves each image by up to `limit` pixels along each axis, repeating its edge.
Tensor random_shift(const Tensor& images, int64_t limit, const RandomKey& key);

// Four unpadded convolutions on a randomly shifted stack of frames.
class PixelEncoder {
 public:
  struct Config {
    int64_t frames = 0, channels = 0;
    int64_t shift = 0;  // In pixels.
  };

  // Throws InputError if the frames are too small.
  PixelEncoder(const Scope& scope, const Config& config, int64_t frame_size);

  int64_t width() const { return width_; }
  Tensor operator()(const Tensor& stacks, const RandomKey& key) const;  // u8 [..., H, W, 3 frames] -> [..., width]

 private:
  struct Layer {
    Param weight, bias;
    int stride;
  };

  std::string path_;
  int64_t shift_, width_;
  std::vector<Layer> layers_;
};

}  // namespace bricks
