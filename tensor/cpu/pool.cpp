#include "tensor/cpu/pool.h"

#include <chrono>
#include <memory>

#include "tensor/io/machine.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace bricks::cpu {
namespace {

// Waking a sleeper takes longer than most launches, so workers stay awake this long after each.
constexpr auto kPatience = std::chrono::microseconds(300);

}  // namespace

ThreadPool::ThreadPool(int threads) {
  for (int count = threads > 0 ? threads : usable_cores(); count > 1; --count)
    workers_.emplace_back([this] { work(); });
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  ++round_;
  round_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::for_each(int64_t count, const std::function<void(int64_t)>& task) {
  if (count == 1 || workers_.empty()) {
    for (int64_t index = 0; index < count; ++index) task(index);
    return;
  }
  task_ = &task;
  count_ = count;
  unfinished_ = count;
  unclaimed_ = count;
  ++round_;
  round_.notify_all();
  take_tasks();
  while (unfinished_ > 0) std::this_thread::yield();
}

void ThreadPool::take_tasks() {
  for (int64_t left = unclaimed_; left > 0;) {
    if (!unclaimed_.compare_exchange_weak(left, left - 1)) continue;
    (*task_)(count_ - left);
    --unfinished_;
    left = unclaimed_;
  }
}

void ThreadPool::work() {
  const FlushSubnormals flush;
  for (int seen = round_; !stopping_; seen = round_) {
    take_tasks();
    const auto bedtime = std::chrono::steady_clock::now() + kPatience;
    while (round_ == seen && std::chrono::steady_clock::now() < bedtime) std::this_thread::yield();
    round_.wait(seen);
  }
}

#ifdef __x86_64__
FlushSubnormals::FlushSubnormals() : outer_(_mm_getcsr()) { _mm_setcsr(outer_ | 0x8040U); }  // Results and operands.
FlushSubnormals::~FlushSubnormals() { _mm_setcsr(outer_); }
#else  // Arm cores handle them at full speed.
FlushSubnormals::FlushSubnormals() = default;
FlushSubnormals::~FlushSubnormals() = default;
#endif

float* scratch(int64_t count) {
  struct alignas(64) Line {
    float values[16];
  };
  thread_local std::vector<Line> lines;
  if (std::ssize(lines) * 16 < count) lines.resize((count + 15) / 16);
  return reinterpret_cast<float*>(lines.data());
}

}  // namespace bricks::cpu
