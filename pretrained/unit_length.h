#pragma once

#include "tensor/ops.h"

namespace bricks {

// Scales the last axis to length 1. Zeros stay zeros.
inline Tensor unit_length(const Tensor& x) { return x * rsqrt(maximum(sum(square(x), -1, Keep::axis), 1e-24f)); }

}  // namespace bricks
