#include "tensor/io/spelling.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "tensor/error.h"

namespace bricks::spelling {
namespace {

// The fewest insertions, deletions and replacements of characters that turn one text into the other.
size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t column = 1; column < row.size(); ++column) {
      const size_t replaced = diagonal + (letter == to[column - 1] ? 0 : 1);
      diagonal = row[column];
      row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string nearest_name(const std::string& name, const std::vector<std::string>& candidates) {
  // A candidate that holds the whole name ("deter" in "rssm.deter") ranks just behind a slip of one letter.
  const auto rank = [&](const std::string& candidate) {
    const size_t distance = edit_distance(name, candidate);
    const bool holds_name = candidate.find(name) != std::string::npos;
    return std::pair(holds_name ? std::min<size_t>(distance, 1) : distance, distance);
  };
  const auto nearest = std::min_element(candidates.begin(), candidates.end(),
                                        [&](const std::string& a, const std::string& b) { return rank(a) < rank(b); });
  return nearest == candidates.end() ? "" : *nearest;
}

void throw_unknown_name(const std::string& kind, const std::string& name, const std::vector<std::string>& candidates) {
  const std::string hint =
      candidates.empty() ? "" : fmt::format("; did you mean {:?}?", nearest_name(name, candidates));
  throw InputError(fmt::format("unknown {} {:?}{}", kind, name, hint));
}

}  // namespace bricks::spelling
