#pragma once

#include "rl/recording.h"

namespace bricks {

// The .npz files in a folder and below it, in the order of their paths, except that GenRL's go by their episode's
// number. Of a run folder only episodes/ counts, and hidden files and folders are passed over.
std::vector<std::filesystem::path> episode_files(const std::filesystem::path& folder);

// Throws InputError if `path` is or holds a run folder whose actions were held for another number of steps.
void expect_action_repeat(const std::filesystem::path& path, int action_repeat);

// Recorded episodes to learn from: a folder of episode files, a run folder, a folder of such folders, or one file.
class Dataset {
 public:
  Dataset() = default;  // Of nothing.
  // Reads only the sizes. Throws InputError if there are no episodes, or one does not suit `spec`.
  Dataset(std::filesystem::path path, const EnvironmentSpec& spec, Observed observed = Observed::pixels,
          int threads = 1);

  const std::filesystem::path& path() const { return path_; }
  const std::vector<std::filesystem::path>& files() const { return files_; }  // As episode_files() orders them.
  int64_t rows() const { return rows_; }
  int64_t rows_of(size_t index) const { return file_rows_.at(index); }
  size_t largest_file() const;         // Its index. There must be one.
  Recording read(size_t index) const;  // On any thread. Throws InputError as read_recording() does.

  // What only the content of a file can tell is known once it has been shown to tally().
  void tally(size_t index, const Recording& recording);
  int64_t episodes() const { return episodes_; }                // Any other file counts as one.
  int64_t longest_episode() const { return longest_episode_; }  // Rows.
  const std::map<std::string, std::filesystem::path>& doubts() const { return doubts_; }  // Each with its first file.

 private:
  std::filesystem::path path_;
  EnvironmentSpec spec_;
  Observed observed_ = Observed::pixels;
  std::vector<std::filesystem::path> files_;
  std::vector<int64_t> file_rows_;
  int64_t rows_ = 0, episodes_ = 0, longest_episode_ = 0;
  std::map<std::string, std::filesystem::path> doubts_;
};

}  // namespace bricks
