#include "nn/functions.h"

#include <limits>

namespace bricks {
namespace {

// Softmax ignores a shift, so the shift needs no gradient.
Tensor below_largest(const Tensor& logits, int axis) { return logits - stop_gradient(max(logits, axis, Keep::axis)); }

}  // namespace

Tensor relu(const Tensor& x) { return where(x < 0.f, 0.f, x); }

Tensor silu(const Tensor& x) { return x * sigmoid(x); }

// Written with |x| so that nothing overflows and the slope at 0 is 1/2.
Tensor softplus(const Tensor& x) { return 0.5f * (x + abs(x)) + log1p(exp(-abs(x))); }

// tanh(ln(1 + e)) = n / (n + 2) with n = e (e + 2), which takes one exponential. Beyond 20 it is 1 in a float.
Tensor mish(const Tensor& x) {
  const Tensor e = exp(minimum(x, 20.f)), n = e * (e + 2.f);
  return x * (n / (n + 2.f));
}

Tensor symlog(const Tensor& x) { return sign(x) * log1p(abs(x)); }

Tensor symexp(const Tensor& x) { return sign(x) * expm1(abs(x)); }

Tensor is_finite(const Tensor& x) { return abs(x) <= std::numeric_limits<float>::max(); }

Tensor soft_clip(const Tensor& x) { return x / stop_gradient(maximum(abs(x), 1.f)); }

Tensor softmax(const Tensor& logits, int axis) {
  const Tensor weights = exp(below_largest(logits, axis));
  return weights / sum(weights, axis, Keep::axis);
}

Tensor log_softmax(const Tensor& logits, int axis) {
  const Tensor shifted = below_largest(logits, axis);
  return shifted - log(sum(exp(shifted), axis, Keep::axis));
}

Tensor simnorm(const Tensor& x, int64_t group) { return flatten(softmax(unflatten(x, -1, {-1, group})), -2); }

Tensor one_hot(const Tensor& index, int64_t classes) { return equal(unsqueeze(index, -1), arange(classes)); }

Tensor rms_normalize(const Tensor& x, double epsilon) { return x * rsqrt(mean(square(x), -1, Keep::axis) + epsilon); }

Tensor layer_normalize(const Tensor& x, double epsilon) { return rms_normalize(x - mean(x, -1, Keep::axis), epsilon); }

Tensor all_but_first(const Tensor& sequence) { return slice(sequence, 0, 1, sequence.extent(0)); }

Tensor all_but_last(const Tensor& sequence) { return slice(sequence, 0, 0, -1); }

Tensor where_flagged(const Tensor& flags, const Tensor& yes, const Tensor& no) {
  Shape shape(no.rank(), 1);
  shape[0] = -1;
  return where(reshape(flags, shape), yes, no);
}

}  // namespace bricks
