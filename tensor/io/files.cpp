#include "tensor/io/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstdio>
#include <fstream>

namespace bricks {

static_assert(std::endian::native == std::endian::little, "the file formats are little-endian");

namespace {

namespace fs = std::filesystem;

std::string last_reason() { return std::generic_category().message(errno); }

void write_pieces(const fs::path& path, std::span<const std::string_view> pieces, std::ios::openmode mode) {
  std::ofstream file(path, std::ios::binary | mode);
  for (const std::string_view piece : pieces) file << piece;
  if (file) file.close();
  if (!file) fail_to_write(path);
}

}  // namespace

void fail_to_write(const fs::path& path) {
  const char* remedy = errno == ENOSPC || errno == EDQUOT ? "; make room and try again" : "";
  const std::string reason = last_reason();
  throw Error(fmt::format("cannot write {}: {}{}", path.string(), reason, remedy));
}

std::string read_file(const fs::path& path, size_t most_bytes) {
  std::ifstream file(path, std::ios::binary);
  std::string content;
  std::error_code has_no_size;  // As with a pipe.
  if (const size_t size = fs::file_size(path, has_no_size); !has_no_size) content.reserve(std::min(size, most_bytes));
  std::array<char, 1 << 16> block{};
  while (file.read(block.data(), block.size()).gcount() > 0) {
    if (content.append(block.data(), file.gcount()).size() <= most_bytes) continue;
    throw InputError(fmt::format("cannot read {}: such a file has at most {} bytes; check that it is the right one",
                                 path.string(), most_bytes));
  }
  if (!file.eof()) throw InputError(fmt::format("cannot read {}: {}", path.string(), last_reason()));
  return content;
}

void append_to_file(const fs::path& path, std::string_view content) {
  write_pieces(path, {&content, 1}, std::ios::app);
}

void force_to_disk(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail_to_write(path);
  // Some network file systems cannot sync a folder, and say so with EINVAL.
  const bool synced = fsync(descriptor) == 0 || errno == EINVAL;
  close(descriptor);
  if (!synced) fail_to_write(path);
}

void replace_atomically(const fs::path& path, const std::function<void(const fs::path&)>& write) {
  // The name is fixed, so the next attempt reuses what a killed process left behind.
  const fs::path temporary = path.string() + ".partial";
  try {
    write(temporary);
    force_to_disk(temporary);
    if (std::rename(temporary.c_str(), path.c_str()) != 0) fail_to_write(path);
  } catch (...) {
    unlink(temporary.c_str());
    throw;
  }
  force_to_disk(fs::absolute(path).parent_path());
}

void write_atomically(const fs::path& path, std::span<const std::string_view> pieces) {
  replace_atomically(path, [&](const fs::path& temporary) { write_pieces(temporary, pieces, std::ios::trunc); });
}

void write_atomically(const fs::path& path, std::string_view content) { write_atomically(path, {&content, 1}); }

void expect_length(size_t bytes, size_t width, const Shape& shape) {
  if (bytes % width == 0 && bytes / width == static_cast<size_t>(element_count(shape))) return;
  throw InputError(fmt::format("{} bytes cannot be {} elements of {} bytes", bytes, to_string(shape), width));
}

Array array_from_bytes(DType dtype, const Shape& shape, std::string_view content) {
  expect_length(content.size(), size_of(dtype), shape);
  Array array(dtype, shape);
  array.assign(std::as_bytes(std::span(content)));
  if (dtype == DType::boolean) {  // Any other byte in a bool is undefined behaviour.
    for (std::byte& value : array.bytes()) value = std::byte{value != std::byte{0}};
  }
  return array;
}

}  // namespace bricks
