#include "tensor/io/cache.h"

#include <fmt/core.h>

#include <cstdlib>
#include <fstream>
#include <random>
#include <sstream>

namespace bricks {

namespace fs = std::filesystem;

std::string digest(std::string_view text) { return fmt::format("{:016x}", std::hash<std::string_view>()(text)); }

fs::path Cache::default_folder() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return fs::path(value ? value : "");
  };
  if (fs::path folder = variable("BRICKS_CACHE"); !folder.empty()) return folder;
  if (const fs::path folder = variable("XDG_CACHE_HOME"); !folder.empty()) return folder / "bricks";
  if (const fs::path home = variable("HOME"); !home.empty()) return home / ".cache/bricks";
  return {};
}

// An entry is the key, the value, and the value's digest.
std::optional<std::string> Cache::find(std::string_view key) const {
  constexpr size_t kDigits = 16;
  if (folder_.empty()) return std::nullopt;
  std::ostringstream stream;
  stream << std::ifstream(folder_ / digest(key), std::ios::binary).rdbuf();
  const std::string entry = std::move(stream).str();
  if (entry.size() < key.size() + kDigits || !entry.starts_with(key)) return std::nullopt;
  std::string value = entry.substr(key.size(), entry.size() - key.size() - kDigits);
  if (!entry.ends_with(digest(value))) return std::nullopt;
  return value;
}

std::optional<std::string> Cache::insert(std::string_view key, std::string_view value) const {
  if (folder_.empty()) return std::nullopt;
  std::error_code error;
  fs::create_directories(folder_, error);
  const fs::path path = folder_ / digest(key);
  const fs::path temporary = fmt::format("{}.{:08x}.partial", path.string(), std::random_device()());
  std::ofstream(temporary, std::ios::binary) << key << value << digest(value);
  // A link appears whole, and fails if another process came first. Renaming replaces a damaged entry, and serves file
  // systems that have no links.
  fs::create_hard_link(temporary, path, error);
  if (error && !find(key)) fs::rename(temporary, path, error);
  fs::remove(temporary, error);
  return find(key);
}

}  // namespace bricks
