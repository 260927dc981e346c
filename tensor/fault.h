#pragma once

#include <optional>

#include "tensor/tensor.h"

namespace bricks {

// A run stops because a NaN or an infinity has appeared.
struct NotFinite : Error {
  using Error::Error;
};

// The operation that made a NaN or an infinity from operands that had none.
struct Fault {
  std::string operation;
  std::string place;            // "in world/prior"; "after world/decoder" outside every module, as in a loss.
  std::string result;           // "f32[16, 64]"
  std::optional<int64_t> step;  // Within a scan.
  std::vector<float> operands;  // The largest magnitude in each. A variable, which may be the fault itself, has none.
};

std::string to_string(const Fault& fault);  // "exp in world/prior, giving f32[16, 64] from operands of up to 112"

// Computes `values` again on the current device, with a check behind every operation, and follows the first of them
// that is not finite back to its cause. Infinities that do not reach it, such as those of a mask, are no fault.
// The values come from the trace of a compiled step: its variables and latest arguments are read, and none is changed.
std::optional<Fault> find_fault(const Tensors& values);

}  // namespace bricks
