#include "rl/run_folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <set>

namespace bricks {
namespace {

namespace fs = std::filesystem;

constexpr const char* kEpisodePattern = "[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]-[0-9]*.npz*";

[[noreturn]] void refuse_to_write(const fs::path& path, int reason, const char* content = "a run") {
  throw InputError(fmt::format("Cannot write {} in {}: {}. Choose a folder that you may write to.", content,
                               path.string(), std::generic_category().message(reason)));
}

// False too where the path cannot be searched; writing there is refused with the reason.
bool is_present(const fs::path& path) { return access(path.c_str(), F_OK) == 0; }

}  // namespace

// Readers of this format take the number of rows from the end of the name.
std::string episode_name(int64_t number, int64_t rows) { return fmt::format("{:08}-{}.npz", number, rows); }

void expect_writable(const fs::path& folder, const char* content) {
  if (folder.empty()) throw InputError("The folder's name is empty; give one with --out.");
  fs::path existing = fs::absolute(folder);
  while (!is_present(existing)) existing = existing.parent_path();
  if (!fs::is_directory(existing)) refuse_to_write(folder, ENOTDIR, content);
  if (access(existing.c_str(), W_OK | X_OK) != 0) refuse_to_write(folder, errno, content);
}

bool lies_within(const fs::path& path, const fs::path& folder) {
  std::error_code unreachable;  // Such a path is refused later, with the reason.
  const fs::path inner = weakly_canonical(absolute(path, unreachable), unreachable),
                 outer = canonical(folder, unreachable);
  return !unreachable && std::mismatch(outer.begin(), outer.end(), inner.begin(), inner.end()).first == outer.end();
}

fs::path RunFolder::episode(const EpisodeSpan& span) const {
  return episodes() / episode_name(span.number, span.length);
}

void RunFolder::expect_free() const {
  expect_writable(path, "a run");
  for (const fs::path& file : {config(), checkpoint(), metrics(), report(), episodes()}) {
    if (!is_present(file)) continue;
    throw InputError(fmt::format("{0} already holds a run ({1}). Go on with `bricks resume {0}`, or change --out.",
                                 path.string(), file.filename().string()));
  }
}

void RunFolder::expect_run() const {
  if (is_present(config())) return;
  throw InputError(fmt::format("{} holds no run: it has no config.json. Name a folder that `bricks train --out` made.",
                               path.string()));
}

void RunFolder::keep_only(const std::vector<EpisodeSpan>& kept) const {
  std::set<fs::path> names;
  for (const EpisodeSpan& span : kept) names.insert(episode(span).filename());
  for (const fs::directory_entry& entry : fs::directory_iterator(episodes())) {
    const fs::path name = entry.path().filename();
    if (!names.contains(name) && fnmatch(kEpisodePattern, name.c_str(), 0) == 0) fs::remove(entry.path());
  }
}

FolderLock::FolderLock(const RunFolder& folder) {
  std::error_code problem;
  fs::create_directories(folder.path, problem);
  if (problem) refuse_to_write(folder.path, problem.value());
  // A file and not the folder itself, because NFS locks only what is open for writing.
  descriptor_ = open((folder.path / ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (descriptor_ < 0) refuse_to_write(folder.path, errno);
  // Some cluster file systems have no locks at all, which is no reason to refuse a run.
  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(descriptor_);
    throw InputError(fmt::format("Another process is training in {}. Stop it, or wait for it.", folder.path.string()));
  }
}

FolderLock::~FolderLock() { close(descriptor_); }

}  // namespace bricks
