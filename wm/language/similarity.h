#pragma once

#include "nn/distributions.h"

// How closely imagined states follow a reference. Each similarity compares states [..., width] with all of
// references [R, width], and gives [..., R].

namespace bricks {

// a·b / max(‖a‖, ‖b‖)²: a cosine that also counts a difference in length.
Tensor max_cosine(const Tensor& states, const Tensor& references);

// -KL(state || reference) over its largest value for a uniform reference. Here the last two axes are [groups, classes].
Tensor negative_kl(const OneHot& states, const OneHot& references);

// similarity[t, ..., j] compares step t of a rollout with step j of its reference, both of T steps. The reference waits
// at its first step until the time t* from which its first `window` steps fit best, so getting into position is not
// punished. Gives similarity[t, ..., max(0, t - t*)] as [T, ...].
Tensor aligned(const Tensor& similarity, int64_t window);

}  // namespace bricks
