#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <string>

#include "tensor/error.h"

namespace bricks {

// For step(), which may be called without a Runner. Throws Error unless there are `size` finite values.
inline void expect_action(const std::string& task, std::span<const float> action, int size) {
  if (std::ssize(action) != size) {
    throw Error(fmt::format("{} takes {} action values, not {}.", task, size, action.size()));
  }
  if (!std::ranges::all_of(action, [](float value) { return std::isfinite(value); })) {
    throw Error(fmt::format("The action for {} is not finite; the policy has probably diverged.", task));
  }
}

}  // namespace bricks
