#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string_view>

namespace bricks {

// The path of a file in memory that holds `content`, until the next call.
inline std::filesystem::path as_file(std::string_view content) {
  static const int descriptor = memfd_create("input", 0);
  if (ftruncate(descriptor, 0) != 0 || pwrite(descriptor, content.data(), content.size(), 0) != std::ssize(content))
    std::abort();
  return "/proc/self/fd/" + std::to_string(descriptor);
}

}  // namespace bricks
