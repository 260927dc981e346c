#pragma once

#include <filesystem>
#include <vector>

#include "rl/replay_index.h"

namespace bricks {

std::string episode_name(int64_t number, int64_t rows);  // "00000012-501.npz"

// Throws InputError, and changes nothing, unless this folder could be created if need be, and written in.
void expect_writable(const std::filesystem::path& folder, const char* content);

bool lies_within(const std::filesystem::path& path, const std::filesystem::path& folder);  // Or is that folder.

// The names of a run's files. docs/run-folder.md describes their content.
struct RunFolder {
  std::filesystem::path path;

  std::filesystem::path config() const { return path / "config.json"; }
  std::filesystem::path checkpoint() const { return path / "checkpoint.safetensors"; }
  std::filesystem::path metrics() const { return path / "metrics.jsonl"; }
  std::filesystem::path report() const { return path / "report.html"; }
  std::filesystem::path episodes() const { return path / "episodes"; }
  std::filesystem::path episode(const EpisodeSpan& span) const;

  // These throw InputError and change nothing.
  void expect_free() const;  // A new run could be written here without replacing anything.
  void expect_run() const;

  // Removes our episode files but these: the ones that the replay has dropped, or that are newer than the checkpoint.
  void keep_only(const std::vector<EpisodeSpan>& kept) const;
};

// The right to write a run folder, which is created if need be. The system releases it however the process ends.
class FolderLock {
 public:
  explicit FolderLock(const RunFolder& folder);  // Throws InputError if another process holds it.
  ~FolderLock();
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;

 private:
  int descriptor_;
};

}  // namespace bricks
