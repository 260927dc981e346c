#pragma once

#include <filesystem>

#include "rl/metrics.h"
#include "tensor/variable.h"

namespace bricks {

// The version of the run folder's layout, recorded in config.json and in the checkpoint.
inline constexpr int kRunFormat = 1;

struct Checkpoint {
  NamedArrays arrays;  // The agent's variables under their own keys, and all else under "run/".
  // These vary with the wall clock, so they are kept out of the arrays, which repeat bit for bit.
  MetricsPosition metrics = {};
  double seconds = 0;  // Of training so far.

  int64_t step() const;
};

void write_checkpoint(const std::filesystem::path& path, const Checkpoint& checkpoint);  // Atomically.
Checkpoint read_checkpoint(const std::filesystem::path& path);                           // Throws InputError.

using NamedVariables = std::map<std::string, Variable>;

NamedArrays read_variables(const NamedVariables& variables);
// Throws InputError, naming the tensor and both shapes, unless `saved` has a match for every variable.
void write_variables(const NamedVariables& variables, const NamedArrays& saved);
int64_t bytes_of(const NamedVariables& variables);

// The saved array of this key, type and shape, or else an InputError.
const Array& saved_array(const NamedArrays& saved, const std::string& key, DType dtype, const Shape& shape);
Array counter_array(int64_t value);
int64_t saved_counter(const NamedArrays& saved, const std::string& key);

// Each part of a run saves and restores its own arrays; these put a prefix such as "run/replay/" on and take it off.
void add_under(const std::string& prefix, NamedArrays part, NamedArrays& whole);
NamedArrays part_under(const std::string& prefix, const NamedArrays& whole);
NamedArrays take_under(const std::string& prefix, NamedArrays& whole);  // The same, moved out and not copied.

}  // namespace bricks
