#pragma once

#include <filesystem>

#include "tensor/array.h"

namespace bricks {

struct Safetensors {
  NamedArrays arrays;
  std::map<std::string, std::string> metadata;
};

// Replaces the file atomically. Equal arguments give equal bytes. Names and metadata must be UTF-8.
void write_safetensors(const std::filesystem::path& path, const NamedArrays& arrays,
                       const std::map<std::string, std::string>& metadata = {});

// F16 is widened to f32. Throws InputError, naming the file, if it is missing or damaged, holds another type that DType
// lacks, or is larger than the free memory.
Safetensors read_safetensors(const std::filesystem::path& path);

}  // namespace bricks
