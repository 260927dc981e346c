#pragma once

#include <deque>
#include <vector>

#include "rl/draws.h"
#include "tensor/array.h"

namespace bricks {

// Where an episode lies in the replay. Time counts the steps that all environments have taken together.
struct EpisodeSpan {
  int64_t number = 0;  // Episodes are numbered as they start.
  int64_t environment = 0;
  int64_t start = 0, length = 0;
};

// The replay's bookkeeping: which rows of its tables hold what, and which of them make the next batch.
// The tables are rings of `depth` times, each time holding one row per environment, so that a step is one write.
// An episode is dropped whole when its first row is overwritten. Recorded episodes lie behind the rings, as if one more
// environment had played them, in a ring of `recorded_depth` rows that only a streamed data set goes round.
class ReplayIndex {
 public:
  ReplayIndex(int environments, int64_t depth, int64_t recorded_depth = 0);

  int64_t time() const { return time_; }
  int64_t size() const;  // Rows that can be sampled.
  int32_t row(int64_t environment, int64_t time) const;
  std::vector<EpisodeSpan> episodes() const;  // Running ones included, recorded ones not.
  const EpisodeSpan& latest(int environment) const { return episodes_[environment].back(); }

  void advance(std::span<const bool> is_first);          // Counts one more row for each environment.
  int64_t add_recorded(std::span<const bool> is_first);  // Counts recorded rows, and returns where the first belongs.
  void skip_recorded(int64_t rows);  // Drops every recorded episode, and leaves that many rows of their ring unused.

  // The first two samplers return i32 [length, batch].
  // Picks an episode in proportion to its rows and a start inside it; a window that runs off the end goes on from the
  // first row of another episode.
  Array sample_episodes(int length, int batch, Draws draws) const;
  // Consecutive rows of one environment, across episode ends. Windows of data not yet trained on come first.
  Array sample_windows(int length, int batch, Draws draws);

  // i32 [context + length, batch]: `length` rows of one episode, uniformly among all such slices, behind the `context`
  // rows before them. The episode's first row stands in for those that it does not have. A slice starts at a
  // row of its episode that is a multiple of `alignment`.
  Array sample_slices(int64_t context, int length, int batch, Draws draws, int64_t alignment = 1) const;

  NamedArrays save() const;
  void restore(const NamedArrays& saved);  // The depth may have grown since.

 private:
  int64_t environments() const { return std::ssize(episodes_); }
  // Environment number environments() stands for the recorded episodes.
  const std::deque<EpisodeSpan>& episodes_of(int64_t environment) const;
  int64_t oldest(int64_t environment) const;
  int64_t held(int64_t environment) const;  // Rows.
  std::pair<int64_t, int64_t> draw_start(int length, Draws& draws) const;
  const EpisodeSpan& episode_at(int64_t environment, int64_t time) const;
  const EpisodeSpan& draw_episode(Draws& draws) const;

  int64_t depth_, recorded_depth_;
  std::vector<std::deque<EpisodeSpan>> episodes_;  // Per environment, oldest first.
  std::deque<EpisodeSpan> recorded_;
  int64_t time_ = 0, recorded_time_ = 0;
  int64_t episodes_started_ = 0;
  int64_t fresh_windows_taken_ = 0;
};

}  // namespace bricks
