#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace bricks {

// Compiled kernels, tuned choices and embeddings on disk, one file for each key. Any number of processes may share a
// folder.
class Cache {
 public:
  explicit Cache(std::filesystem::path folder = default_folder()) : folder_(std::move(folder)) {}

  // $BRICKS_CACHE, $XDG_CACHE_HOME/bricks or ~/.cache/bricks. Empty, which turns the cache off, if none is set.
  static std::filesystem::path default_folder();

  std::optional<std::string> find(std::string_view key) const;  // A damaged entry counts as missing.

  // Gives what the cache then holds: an earlier writer's value if there was one, or nothing if it cannot be written.
  std::optional<std::string> insert(std::string_view key, std::string_view value) const;

 private:
  std::filesystem::path folder_;
};

std::string digest(std::string_view text);  // 16 hexadecimal digits.

}  // namespace bricks
