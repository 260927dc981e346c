#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "tensor/array.h"

namespace bricks {

// The whole file. Throws InputError, naming the path and the reason, if it cannot be read or has more than
// `most_bytes`.
std::string read_file(const std::filesystem::path& path, size_t most_bytes = SIZE_MAX);

// Replaces the file so that a reader, or a restart after a power cut, finds either all of the old content or all of
// the new. The folder must exist. Throws Error, naming the path and the reason.
void write_atomically(const std::filesystem::path& path, std::string_view content);
void write_atomically(const std::filesystem::path& path, std::span<const std::string_view> pieces);

// The same for libraries that write by name: `write` creates the temporary file that it is given.
void replace_atomically(const std::filesystem::path& path,
                        const std::function<void(const std::filesystem::path& temporary)>& write);

void append_to_file(const std::filesystem::path& path, std::string_view content);  // Creates it if need be.
void force_to_disk(const std::filesystem::path& path);                             // A file or a folder.

// Throws Error("cannot write PATH: <what errno says>").
[[noreturn]] void fail_to_write(const std::filesystem::path& path);

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Throws InputError unless `bytes` are exactly `width` for each element of the shape.
void expect_length(size_t bytes, size_t width, const Shape& shape);
// The array whose elements are `content`. Throws InputError, before allocating, unless the lengths agree.
Array array_from_bytes(DType dtype, const Shape& shape, std::string_view content);

}  // namespace bricks
