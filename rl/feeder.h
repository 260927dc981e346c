#pragma once

#include <deque>
#include <future>

#include "rl/dataset.h"
#include "rl/replay.h"

namespace bricks {

struct FeederConfig {
  int64_t seed = 0;
  double reuse = 1;  // How often a streamed row is replayed, on average, before it makes room.
  int threads = 1;   // Files that are unpacked at once.
};

// Puts a data set into the replay's recorded rows. A set with more rows than those is streamed: its files come round in
// a new random order each time, and each overwrites the oldest. What the replay holds follows from the seed and the
// count of updates alone, however fast the disk is.
class Feeder {
 public:
  // Fills the replay. `annotate` may be empty, and is called on the caller's thread. This and keep_up() throw
  // InputError as Dataset::read() does.
  Feeder(Dataset& dataset, Replay& replay, Annotator annotate, const FeederConfig& config);

  void keep_up(int64_t updates);  // Brings in the files that are due after that many.

  bool is_streaming() const { return replay_.config().recorded < dataset_.rows(); }
  // Of the rows that the replay was first filled with, and if there are more, of the length of each file.
  int64_t checksum() const { return static_cast<int64_t>(checksum_); }

 private:
  struct Unpacked {
    Recording recording;
    std::vector<uint64_t> hashes;  // For the checksum.
  };

  bool has_upcoming(size_t count);
  int64_t rows_after_next() const { return rows_passed_ + dataset_.rows_of(upcoming_.front()); }
  void read_ahead();
  void take_next();
  void skip_next();
  void add_to_checksum(uint64_t hash);

  Dataset& dataset_;
  Replay& replay_;
  Annotator annotate_;
  FeederConfig config_;
  int64_t most_file_rows_;

  std::deque<size_t> upcoming_;                  // Indices of files.
  std::deque<std::future<Unpacked>> unpacking_;  // The first few of them.
  int64_t rounds_ = 0, rows_passed_ = 0;
  bool is_filled_ = false;
  uint64_t checksum_ = 0;
};

}  // namespace bricks
