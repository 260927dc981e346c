#include "rl/parallel.h"

#include <algorithm>
#include <exception>

#include "tensor/cpu/pool.h"

namespace bricks {

void in_parallel(int threads, int64_t count, const std::function<void(int64_t)>& work) {
  std::atomic<bool> has_failed = false;
  std::atomic<int64_t> next = 0;
  std::vector<std::exception_ptr> failures(count);
  cpu::ThreadPool(static_cast<int>(std::clamp<int64_t>(count, 1, threads))).for_each(count, [&](int64_t) {
    if (has_failed) return;
    const int64_t number = next++;
    try {
      work(number);
    } catch (...) {
      failures[number] = std::current_exception();
      has_failed = true;
    }
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace bricks
