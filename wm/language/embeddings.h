#pragma once

#include <cmath>

#include "pretrained/unit_length.h"

// An embedding of a clip or a text is a unit vector [..., d]. Zeros stand for one that is missing.

namespace bricks {

inline Tensor dot(const Tensor& a, const Tensor& b) { return sum(a * b, -1); }
inline Tensor is_present(const Tensor& embedding) { return dot(embedding, embedding) > 0.5f; }

// √d e, whose entries are of the size that a layer expects.
inline Tensor as_input(const Tensor& embedding) { return std::sqrt(embedding.extent(-1)) * embedding; }

}  // namespace bricks
