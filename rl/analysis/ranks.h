#pragma once

#include <vector>

namespace bricks {

// Spearman's correlation of two equally long lists. Ties share their mean rank. NaN if either list is constant.
double rank_correlation(const std::vector<double>& first, const std::vector<double>& second);

}  // namespace bricks
