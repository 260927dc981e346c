#pragma once

#include "rl/checkpoint.h"
#include "rl/run_folder.h"
#include "tensor/io/files.h"
#include "tensor/io/npz.h"
#include "tests/support.h"

namespace bricks {

inline std::map<std::string, NamedArrays> read_episodes(const RunFolder& folder) {
  std::map<std::string, NamedArrays> episodes;
  for (const auto& entry : std::filesystem::directory_iterator(folder.episodes())) {
    episodes[entry.path().filename()] = read_npz(entry.path());
  }
  return episodes;
}

// Checkpoint tensors, episodes and all metrics but the wall-clock ones must be equal bit for bit.
inline void check_equal_runs(const RunFolder& one, const RunFolder& other) {
  const NamedArrays ours = read_checkpoint(one.checkpoint()).arrays,
                    theirs = read_checkpoint(other.checkpoint()).arrays;
  REQUIRE(ours.size() == theirs.size());
  std::string differing;
  for (const auto& [key, array] : ours) differing += array == theirs.at(key) ? "" : key + " ";

  const auto our_metrics = read_metrics(one.metrics()), their_metrics = read_metrics(other.metrics());
  REQUIRE(our_metrics.size() == their_metrics.size());
  for (const auto& [key, series] : our_metrics) {
    const MetricSeries& counterpart = their_metrics.at(key);
    const bool same =
        series.steps == counterpart.steps && (key.starts_with("time/") || series.values == counterpart.values);
    differing += same ? "" : key + " ";
  }
  CHECK(differing == "");

  const auto episodes = read_episodes(one);
  CHECK(episodes.empty() == (saved_counter(ours, "run/step") == 0));
  CHECK((episodes == read_episodes(other)));
}

// Every file's content, to show that nothing changed.
inline std::map<std::string, std::string> file_contents(const std::filesystem::path& folder) {
  std::map<std::string, std::string> contents;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    contents[entry.path()] = entry.is_directory() ? "" : read_file(entry.path());
  }
  return contents;
}

}  // namespace bricks
