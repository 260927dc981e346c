#pragma once

#include "rl/agent.h"
#include "rl/checkpoint.h"
#include "rl/replay_index.h"
#include "rl/rows.h"

namespace bricks {

struct ReplayConfig {
  EnvironmentSpec spec;
  int environments = 1;
  int64_t depth = 0;  // Rows held for each environment.
  int batch = 0, length = 0;
  // Unless it asks for rows within episodes, an agent with context rows gets windows across episode ends, and any other
  // gets windows of episodes.
  ReplayLayout layout = {};
  int64_t recorded = 0;  // Rows of recorded episodes, held besides.

  int window() const { return length + static_cast<int>(layout.context_rows); }
  int64_t rows_before_sampling() const;  // Per environment.
  int64_t played_rows() const { return depth * environments; }
  double row_bytes() const;
  double changing_row_bytes() const;  // Of the stored fields that a checkpoint holds.
  double bytes() const { return row_bytes() * static_cast<double>(played_rows() + recorded); }
};

using EpisodeReader = std::function<NamedArrays(const EpisodeSpan&)>;  // Gives its rows, stacked.

// Experience in the device's memory, with frames as bytes. The host only chooses row numbers; a compiled step gathers
// the batch from them.
class Replay {
 public:
  explicit Replay(const ReplayConfig& config);

  const ReplayConfig& config() const { return config_; }
  const ReplayIndex& index() const { return index_; }

  void add(const Rows& rows);                                 // One for each environment.
  void revise_latest(int environment, const Row& row) const;  // Replaces the last one that add() gave for it.
  // Whole episodes, as in a Recording, and any of their stored fields. They overwrite the oldest recorded ones.
  void add_recorded(const NamedArrays& columns, const NamedArrays& stored = {});
  void skip_recorded(int64_t rows) { index_.skip_recorded(rows); }
  Array latest_rows() const;  // i32 [environments]: where add() last wrote.
  Array sample(Draws draws);  // i32 [window, batch]

  // For use inside compiled steps.
  Batch gather(const Tensor& rows) const;
  void store(const Tensor& rows, const NamedTensors& values) const;  // Writes the agent's stored fields.

  // What the episodes themselves do not hold. restore() asks `read` for each played episode; the recorded ones
  // must have been added.
  NamedArrays save() const;
  void restore(const NamedArrays& saved, const EpisodeReader& read);

 private:
  void write(int64_t first_row, std::span<const Row> rows) const;
  Array numbers_of(const NamedArrays& columns) const;
  int64_t oldest_time() const { return std::max<int64_t>(0, index_.time() - config_.depth); }

  ReplayConfig config_;
  ReplayIndex index_;
  NamedVariables observations_;  // "image" u8 [rows, H, W, 3], "state" f32 [rows, S], or both.
  Variable numbers_;             // f32 [rows, A + 4]: the small fields side by side, so that they take one transfer.
  NamedVariables stored_, changing_;  // The latter are those of the former that are not fixed.
};

}  // namespace bricks
