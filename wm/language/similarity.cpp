#include "wm/language/similarity.h"

#include "nn/functions.h"
#include "wm/language/embeddings.h"

namespace bricks {

Tensor max_cosine(const Tensor& states, const Tensor& references) {
  const Tensor longer = maximum(unsqueeze(dot(states, states), -1), dot(references, references));
  return matmul(states, transpose(references)) / (longer + 1e-12f);
}

Tensor negative_kl(const OneHot& states, const OneHot& references) {
  const auto groups = static_cast<double>(states.probabilities.extent(-2));
  const Tensor overlap =
      matmul(flatten(states.probabilities, -2), transpose(flatten(log(references.probabilities), -2)));
  return (unsqueeze(states.entropy(), -1) + overlap) / (groups * std::log(states.probabilities.extent(-1)));
}

Tensor aligned(const Tensor& similarity, int64_t window) {
  const int64_t steps = similarity.extent(0), delays = steps - window;
  Tensor fit = 0.f;  // [delays, ...]
  for (int64_t step = 0; step < window; ++step) fit = fit + select(slice(similarity, 0, step, step + delays), -1, step);

  Shape along_time(similarity.shape().size() - 1, 1);
  along_time[0] = steps;
  const Tensor reference_step = relu(reshape(arange(steps), along_time) - argmax(fit, 0));
  return dot(one_hot(reference_step, steps), similarity);
}

}  // namespace bricks
