// Derivatives are tensors like any other, so they can be differentiated again.

#include <fmt/ranges.h>

#include "autograd/grad.h"
#include "tensor/ops.h"

int main() {
  using namespace bricks;
  const Tensor x({-1, 0, 2}, {3});
  const Tensor y = x * x * x + sin(x);  // Nothing is computed until a value is read.

  const Tensor slope = grad(sum(y), {x})[0];          // 3 x^2 + cos x
  const Tensor curvature = grad(sum(slope), {x})[0];  // 6 x - sin x

  fmt::print("slope {:.3f}\n", fmt::join(slope.floats(), " "));
  fmt::print("curvature {:.3f}\n", fmt::join(curvature.floats(), " "));
}
