#pragma once

#include <cstdint>
#include <functional>

namespace bricks {

// Calls work(0) ... work(count - 1) on up to `threads` threads, starting them in that order. After an exception no more
// start, and that of the lowest number is rethrown.
void in_parallel(int threads, int64_t count, const std::function<void(int64_t)>& work);

}  // namespace bricks
