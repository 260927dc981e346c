#pragma once

#include <vector>

#include "envs/environment.h"
#include "rl/draws.h"

namespace bricks {

// One time step of one environment, under the keys of an episode file: image, state, action, reward, discount,
// is_first, is_last and is_terminal.
using Row = NamedArrays;
using Rows = std::vector<Row>;  // An episode, or one time step of several environments.

// `action` is the one that led to `step`; a first row gets zeros instead.
Row make_row(TimeStep step, std::span<const float> action);
Rows make_rows(std::vector<TimeStep> steps, std::span<const float> actions);  // actions: [N, A]
Row blank_row(const EnvironmentSpec& spec);
// Fills actions [N, A] at random: uniformly within -1..1, or with one choice each.
void draw_actions(const EnvironmentSpec& spec, Draws& draws, std::span<float> actions);

inline bool is_first(const Row& row) { return row.at("is_first").as<bool>()[0]; }
inline bool is_last(const Row& row) { return row.at("is_last").as<bool>()[0]; }
double total_reward(const NamedArrays& stacked);

Array stack_key(std::span<const Row> rows, const std::string& key);  // [rows, ...]
NamedArrays stack_rows(const Rows& rows);
Row row_of(const NamedArrays& stacked, int64_t index);
// Throws InputError unless `stacked` has `count` rows with the keys, types and shapes of `like`.
void expect_rows(const NamedArrays& stacked, int64_t count, const Row& like);

// An episode as it is played. Each key's values lie end to end, because a Row of its own takes over a kilobyte.
class Episode {
 public:
  void add(Row row);  // It has the keys, types and shapes of the others.
  int64_t size() const { return size_; }
  Row& latest() { return latest_; }
  Row row(int64_t index) const;
  NamedArrays stacked() const;  // [size, ...]

 private:
  std::map<std::string, std::vector<std::byte>> earlier_;  // All rows but the latest.
  Row latest_;
  int64_t size_ = 0;
};

Shape with_leading(const Shape& leading, const Shape& rest);
Array array_rows(const Array& array, int64_t start, int64_t stop);  // Along the first axis.
Array reshaped(const Array& array, Shape shape);

}  // namespace bricks
