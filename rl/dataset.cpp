#include "rl/dataset.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <numeric>

#include "rl/parallel.h"
#include "rl/run_folder.h"
#include "rl/settings.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

bool is_run(const fs::path& folder) {
  std::error_code unreachable;  // Looking for episodes gives the reason.
  const RunFolder run{folder};
  return fs::exists(run.config(), unreachable) && fs::exists(run.episodes(), unreachable);
}

// GenRL's names are <number>-<date>T<time>-..., and the number is not padded.
std::string sorting_name(const fs::path& path) {
  const std::string name = path.filename();
  const size_t digits = std::min(name.find_first_not_of("0123456789"), name.size());
  const bool is_numbered =
      digits > 0 && fnmatch("[-_][0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]T*.npz", &name[digits], 0) == 0;
  return is_numbered ? fmt::format("{:0>20}{}", name.substr(0, digits), name.substr(digits)) : name;
}

struct Findings {
  std::vector<fs::path> files, runs;
};

void search(const fs::path& folder, Findings& found) {
  if (is_run(folder)) return search(RunFolder{found.runs.emplace_back(folder)}.episodes(), found);
  try {
    std::multimap<std::string, fs::directory_entry> entries;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) entries.emplace(sorting_name(entry), entry);
    for (const auto& [name, entry] : entries) {
      if (name.starts_with('.')) continue;
      if (entry.is_directory()) {
        search(entry, found);
      } else if (name.ends_with(".npz")) {
        found.files.push_back(entry);
      }
    }
  } catch (const fs::filesystem_error& error) {
    throw InputError(fmt::format("Cannot look for episodes in {}: {}.", folder.string(), error.code().message()));
  }
}

Findings search(const fs::path& path) {
  if (std::error_code unreachable; fs::is_regular_file(path, unreachable)) return {.files = {path}, .runs = {}};
  Findings found;
  search(path, found);
  return found;
}

}  // namespace

std::vector<fs::path> episode_files(const fs::path& folder) { return search(folder).files; }

void expect_action_repeat(const fs::path& path, int action_repeat) {
  for (const fs::path& run : search(path).runs) {
    const SettingTexts settings = settings_from_file(RunFolder{run}.config());
    const auto theirs = settings.find("action_repeat");
    if (theirs == settings.end() || theirs->second == std::to_string(action_repeat)) continue;
    throw InputError(
        fmt::format("The episodes of {0} hold each action for {1} steps, and this run would for {2}; give "
                    "--action_repeat {1}, or leave that folder out of --data.",
                    run.string(), theirs->second, action_repeat));
  }
}

Dataset::Dataset(fs::path path, const EnvironmentSpec& spec, Observed observed, int threads)
    : path_(std::move(path)),
      spec_(spec),
      observed_(observed),
      files_(episode_files(path_)),
      file_rows_(files_.size()),
      episodes_(std::ssize(files_)) {
  if (files_.empty()) {
    throw InputError(
        fmt::format("{} holds no episodes (.npz files); record some with `bricks collect`.", path_.string()));
  }
  in_parallel(threads, std::ssize(files_),
              [&](int64_t index) { file_rows_[index] = count_rows(files_[index], spec, observed); });
  rows_ = std::reduce(file_rows_.begin(), file_rows_.end());
}

size_t Dataset::largest_file() const { return std::ranges::max_element(file_rows_) - file_rows_.begin(); }

Recording Dataset::read(size_t index) const {
  Recording recording = read_recording(files_.at(index), spec_, observed_);
  if (recording.columns.at("reward").size() == file_rows_[index]) return recording;
  throw InputError(
      fmt::format("The episode {} has changed since the run began; put it back as it was.", files_[index].string()));
}

void Dataset::tally(size_t index, const Recording& recording) {
  const std::span firsts = recording.columns.at("is_first").as<bool>();
  episodes_ += std::ranges::count(firsts, true) - 1;
  int64_t length = 0;
  for (const bool is_first : firsts) {
    length = is_first ? 1 : length + 1;
    longest_episode_ = std::max(longest_episode_, length);
  }
  if (recording.had_first_action) {
    doubts_.try_emplace("a first row's action is ignored, since each row holds the action that led to its frame",
                        files_[index]);
  }
  if (recording.had_large_actions) doubts_.try_emplace("actions outside -1..1 are clipped", files_[index]);
}

}  // namespace bricks
