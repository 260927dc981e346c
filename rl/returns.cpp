#include "rl/returns.h"

#include "nn/functions.h"
#include "tensor/scan.h"

namespace bricks {

Tensor lambda_returns(const Tensor& rewards, const Tensor& discounts, const Tensor& values, const Tensor& lambdas) {
  const Tensor known = all_but_first(rewards + discounts * (1.f - lambdas) * values);
  const Tensor carried = all_but_first(discounts * lambdas);

  Scan time(known.extent(0), Scan::Direction::backward);
  const Tensor later = time.carry(select(values, 0, -1));
  const Tensor current = time.at(known) + time.at(carried) * later;
  time.advance({current});
  return time.stack(current);
}

Tensor products_before(const Tensor& discounts) {
  Scan time(discounts.extent(0));
  const Tensor product = time.carry(ones(Shape(discounts.shape().begin() + 1, discounts.shape().end())));
  time.advance({product * time.at(discounts)});
  return time.stack(product);
}

Tensor ReturnRange::update(const Tensor& returns) const {
  const Tensor percentiles = quantiles(flatten(stop_gradient(returns)), {0.05, 0.95});
  const Tensor low = update_average(low_, select(percentiles, 0, 0), rate_);
  return maximum(update_average(high_, select(percentiles, 0, 1), rate_) - low, 1.f);
}

}  // namespace bricks
