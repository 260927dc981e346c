#include "rl/analysis/ranks.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace bricks {
namespace {

// Twice each value's rank, less the mean of those.
std::vector<double> centred_ranks(std::vector<double> values) {
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  for (double& value : values) {
    const auto [first, last] = std::equal_range(sorted.begin(), sorted.end(), value);
    value = static_cast<double>((first - sorted.begin()) - (sorted.end() - last));
  }
  return values;
}

double product(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace

double rank_correlation(const std::vector<double>& first, const std::vector<double>& second) {
  const std::vector<double> a = centred_ranks(first), b = centred_ranks(second);
  return product(a, b) / std::sqrt(product(a, a) * product(b, b));
}

}  // namespace bricks
