#pragma once

#include <filesystem>

#include "tensor/array.h"

// Prompts that are not text. Both functions throw InputError, naming the file.
namespace bricks {

// u8 [8, H, W, 3] for Grounding::embed_frames: the last 8 frames of an episode (.npz) or a GIF, or a PNG or JPEG image
// 8 times. A shorter animation begins with repeats of its first frame.
Array read_prompt_clip(const std::filesystem::path& file);

// f32 [width] for Grounding::embed_vector, from a .npy file of shape [width] or [1, width].
Array read_prompt_vector(const std::filesystem::path& file, int64_t width);

}  // namespace bricks
