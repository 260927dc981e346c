#pragma once

#include "tensor/tensor.h"

namespace bricks {

// B sequences of T rows, time first. Flags are 0 or 1, as u8 or f32.
struct Batch {
  Tensor image;         // u8 [T, B, H, W, 3]
  Tensor action;        // [T, B, A]: the action that led to the row's frame.
  Tensor reward;        // [T, B]: received on arriving at the row's frame.
  Tensor is_first;      // [T, B]: an episode starts here, or the sequence jumps to another.
  Tensor is_terminal;   // [T, B]: nothing follows. A time limit is not terminal.
  Tensor is_last;       // [T, B]: an episode's final row, terminal or not.
  NamedTensors stored;  // [T, B, ...]: what the agent keeps with each row, if anything.
  Tensor state = {};    // [T, B, S]: beside or in place of `image`, for an agent that observes the state.

  const Tensor& observation() const { return image.defined() ? image : state; }
  int64_t length() const { return observation().extent(0); }
  int64_t sequences() const { return observation().extent(1); }
  Batch rows(int64_t start, int64_t stop) const;
  Batch starting_afresh() const;  // With is_first set in row 0.
};

}  // namespace bricks
