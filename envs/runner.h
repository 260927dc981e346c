#pragma once

#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "envs/environment.h"

namespace bricks {

// Steps N environments together on worker threads, while the caller does something else:
//
//   runner.start(actions);
//   train();
//   std::vector<TimeStep> steps = runner.wait();
//
// The results do not depend on the number of threads. All calls come from one thread.
class Runner {
 public:
  // The environments must have equal specs. With no threads, wait() does all the stepping.
  Runner(std::vector<std::unique_ptr<Environment>> environments, int threads);

  int size() const { return static_cast<int>(slots_.size()); }
  const EnvironmentSpec& spec() const { return spec_; }

  // Copies the actions, [N, A], clipped to [-1, 1], and returns at once. An environment that is new, or whose last time
  // step was is_last, is reset instead and ignores its action. Throws, and steps nothing, if an action is not finite.
  void start(std::span<const float> actions);

  // The N time steps, with is_first and is_last set wherever they are due. Rethrows the exception of the first
  // environment that failed, and throws Error if one gave a number that is not finite or an array unlike its spec.
  std::vector<TimeStep> wait();

  // The rest are for use between wait() and start().
  Environment& environment(int index);
  NamedArrays save() const;  // Keys start with the environment's index: "0/...".
  // An environment that cannot be resumed is reset next, so an is_first follows with no is_last before it.
  void restore(const NamedArrays& saved);

 private:
  struct Slot {
    std::unique_ptr<Environment> environment;
    bool needs_reset = true;
    int32_t steps = 0;  // In this episode.
    TimeStep result;
    std::exception_ptr failure;
  };

  void expect_idle(const char* call) const;
  void advance(int index);
  void advance_unclaimed(std::unique_lock<std::mutex>& lock);
  void work(const std::stop_token& stop);

  EnvironmentSpec spec_;
  std::vector<Slot> slots_;
  std::vector<float> actions_;  // [N, A]
  bool started_ = false;

  std::mutex mutex_;  // Guards the two counts.
  int unclaimed_ = 0;
  int unfinished_ = 0;
  std::condition_variable_any work_arrived_;
  std::condition_variable work_finished_;
  std::vector<std::jthread> workers_;  // Last, so that they stop before the rest is destroyed.
};

}  // namespace bricks
