#include "envs/runner.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "envs/saved.h"

namespace bricks {
namespace {

void expect_valid(const EnvironmentSpec& spec) {
  auto expect_at_least = [](int least, const char* field, int value) {
    if (value >= least) return;
    throw InputError(fmt::format("The environment's spec() gives {} {}; it must be {} or more.", field, value, least));
  };
  expect_at_least(0, "frame_size", spec.frame_size);
  expect_at_least(1, "action_size", spec.action_size);
  expect_at_least(0, "state_size", spec.state_size);
  expect_at_least(1, "episode_length", spec.episode_length);
  expect_at_least(1, "action_repeat", spec.action_repeat);
}

// What an environment lacks, it may leave as any empty array.
void conform(Array& array, DType dtype, const Shape& shape, const char* call, const char* what) {
  if (array.size() == 0 && element_count(shape) == 0) array = Array(dtype, shape);
  if (array.dtype() == dtype && array.shape() == shape) return;
  throw Error(fmt::format("The environment's {} gave a {} of {}{}, but its spec() calls for {}{}.", call, what,
                          to_string(array.dtype()), to_string(array.shape()), to_string(dtype), to_string(shape)));
}

void conform(TimeStep& step, const EnvironmentSpec& spec, int steps_taken) {
  const char* call = steps_taken == 0 ? "reset()" : "step()";
  conform(step.frame, DType::u8, {spec.frame_size, spec.frame_size, 3}, call, "frame");
  conform(step.state, DType::f32, {spec.state_size}, call, "state");
  auto refuse = [&](float value, const std::string& what) {
    throw Error(
        fmt::format("The environment's {} gave {} as {}, {} steps into an episode.", call, value, what, steps_taken));
  };
  if (!std::isfinite(step.reward)) refuse(step.reward, "the reward");
  const std::span state = step.state.as<float>();
  for (size_t index = 0; index < state.size(); ++index) {
    if (!std::isfinite(state[index])) refuse(state[index], fmt::format("state value {}", index));
  }
  step.is_first = steps_taken == 0;
  step.is_last = step.is_last || step.is_terminal || steps_taken >= spec.episode_length;
  if (step.is_first && step.is_last) throw Error("The environment's reset() gave an episode that is already over.");
}

}  // namespace

Runner::Runner(std::vector<std::unique_ptr<Environment>> environments, int threads) : slots_(environments.size()) {
  if (environments.empty()) throw InputError("A runner needs at least one environment.");
  if (threads < 0) throw InputError(fmt::format("A runner needs 0 or more threads, not {}.", threads));
  spec_ = environments.front()->spec();
  expect_valid(spec_);
  for (int index = 0; index < size(); ++index) {
    if (environments[index]->spec() != spec_) {
      throw InputError(
          fmt::format("Environments 0 and {} differ in their specs; give each kind its own runner.", index));
    }
    slots_[index].environment = std::move(environments[index]);
  }
  for (int worker = 0; worker < std::min(threads, size()); ++worker) {
    workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }
}

void Runner::start(std::span<const float> actions) {
  expect_idle("start");
  if (std::ssize(actions) != int64_t{size()} * spec_.action_size) {
    throw Error(fmt::format("Runner::start needs {} x {} action values, but got {}.", size(), spec_.action_size,
                            actions.size()));
  }
  for (size_t index = 0; index < actions.size(); ++index) {
    if (!std::isfinite(actions[index])) {
      throw Error(fmt::format("The action for environment {} holds {}; the policy has probably diverged.",
                              index / spec_.action_size, actions[index]));
    }
  }
  actions_.assign(actions.begin(), actions.end());
  for (float& action : actions_) action = std::clamp(action, -1.F, 1.F);
  started_ = true;
  {
    std::lock_guard lock(mutex_);
    unclaimed_ = unfinished_ = size();
  }
  work_arrived_.notify_all();
}

std::vector<TimeStep> Runner::wait() {
  if (!started_) throw Error("Runner::wait has nothing to wait for; call start first.");
  std::unique_lock lock(mutex_);
  advance_unclaimed(lock);  // Helping is quicker than sleeping.
  work_finished_.wait(lock, [this] { return unfinished_ == 0; });
  started_ = false;

  std::vector<TimeStep> steps;
  for (Slot& slot : slots_) {
    if (slot.failure) std::rethrow_exception(slot.failure);
    steps.push_back(std::move(slot.result));
  }
  return steps;
}

Environment& Runner::environment(int index) {
  expect_idle("environment");
  if (index < 0 || index >= size()) throw Error(fmt::format("A runner of {} has no environment {}.", size(), index));
  return *slots_[index].environment;
}

NamedArrays Runner::save() const {
  expect_idle("save");
  NamedArrays saved;
  std::vector<uint8_t> needs_reset;
  std::vector<int32_t> steps;
  for (int index = 0; index < size(); ++index) {
    for (auto& [key, array] : slots_[index].environment->save()) {
      saved[fmt::format("{}/{}", index, key)] = std::move(array);
    }
    needs_reset.push_back(slots_[index].needs_reset);
    steps.push_back(slots_[index].steps);
  }
  saved["needs_reset"] = Array(needs_reset, {size()});
  saved["steps"] = Array(steps, {size()});
  return saved;
}

void Runner::restore(const NamedArrays& saved) {
  expect_idle("restore");
  auto needs_reset = saved_values<uint8_t>(saved, "needs_reset", slots_.size());
  for (int index = 0; index < size(); ++index) {
    const std::string prefix = fmt::format("{}/", index);
    NamedArrays own;
    for (const auto& [key, array] : saved) {
      if (key.starts_with(prefix)) own[key.substr(prefix.size())] = array;
    }
    slots_[index].environment->restore(own);
    slots_[index].needs_reset = needs_reset[index] != 0 || !spec_.resumable || own.empty();
    // Older checkpoints have no count, and their environments keep their own time.
    slots_[index].steps = saved.contains("steps") ? saved_values<int32_t>(saved, "steps", slots_.size())[index] : 0;
  }
}

void Runner::expect_idle(const char* call) const {
  if (started_) throw Error(fmt::format("Runner::{} was called while a step is under way; call wait first.", call));
}

void Runner::advance(int index) {
  Slot& slot = slots_[index];
  const size_t action_size = spec_.action_size;
  slot.failure = nullptr;
  try {
    slot.result = slot.needs_reset
                      ? slot.environment->reset()
                      : slot.environment->step(std::span(actions_).subspan(index * action_size, action_size));
    slot.steps = slot.needs_reset ? 0 : slot.steps + 1;
    conform(slot.result, spec_, slot.steps);
    slot.needs_reset = slot.result.is_last;
  } catch (...) {
    slot.failure = std::current_exception();
  }
}

void Runner::advance_unclaimed(std::unique_lock<std::mutex>& lock) {
  while (unclaimed_ > 0) {
    const int index = --unclaimed_;
    lock.unlock();
    advance(index);
    lock.lock();
    if (--unfinished_ == 0) work_finished_.notify_one();
  }
}

void Runner::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (work_arrived_.wait(lock, stop, [this] { return unclaimed_ > 0; })) advance_unclaimed(lock);
}

}  // namespace bricks
