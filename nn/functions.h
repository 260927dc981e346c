#pragma once

#include "tensor/ops.h"

namespace bricks {

Tensor relu(const Tensor& x);
Tensor silu(const Tensor& x);
Tensor softplus(const Tensor& x);
Tensor mish(const Tensor& x);    // x tanh(softplus(x))
Tensor symlog(const Tensor& x);  // sign(x) ln(1 + |x|)
Tensor symexp(const Tensor& x);  // Its inverse.

Tensor is_finite(const Tensor& x);  // 0 or 1.
// Within -1..1. Unlike clamp(), it only scales the gradient down, so a saturated input can still recover.
Tensor soft_clip(const Tensor& x);

Tensor softmax(const Tensor& logits, int axis = -1);
Tensor log_softmax(const Tensor& logits, int axis = -1);
Tensor simnorm(const Tensor& x, int64_t group);        // A softmax within each run of `group` entries of the last axis.
Tensor one_hot(const Tensor& index, int64_t classes);  // [...] -> [..., classes]; zeros for an index outside.

// Over the last axis, without gain or shift.
Tensor rms_normalize(const Tensor& x, double epsilon);
Tensor layer_normalize(const Tensor& x, double epsilon);

// Of a sequence [T, ...].
Tensor all_but_first(const Tensor& sequence);
Tensor all_but_last(const Tensor& sequence);
// `yes` in the rows of `no` [N, ...] whose flag is set. flags: [N], or a scalar.
Tensor where_flagged(const Tensor& flags, const Tensor& yes, const Tensor& no);

// [..., *] -> [..., **]: applies `function` with the axes in front of the last `kept_axes` merged into one.
template <class Function>
Tensor with_one_batch_axis(const Tensor& x, int kept_axes, const Function& function) {
  const Shape batch(x.shape().begin(), x.shape().end() - kept_axes);
  return unflatten(function(flatten(x, 0, -kept_axes - 1)), 0, batch);
}

}  // namespace bricks
