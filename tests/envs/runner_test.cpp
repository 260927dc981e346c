#include "envs/runner.h"

#include <cmath>
#include <future>

#include "envs/saved.h"
#include "envs/tasks.h"
#include "tests/support.h"

namespace bricks {
namespace {

// Pays its action as the reward, ends after `length` steps, and fails on a negative action.
class Echo : public Environment {
 public:
  explicit Echo(
      int length, std::function<void()> on_reset = [] {})
      : length_(length), on_reset_(std::move(on_reset)) {}

  EnvironmentSpec spec() const override { return {.action_size = 1, .episode_length = 20}; }
  NamedArrays save() const override { return {{"steps", Array(std::vector{steps_}, {1})}}; }
  void restore(const NamedArrays& saved) override { steps_ = saved_values<int32_t>(saved, "steps", 1)[0]; }

  TimeStep reset() override {
    on_reset_();
    steps_ = 0;
    return {.frame = {}, .state = {}, .is_first = true};
  }

  TimeStep step(std::span<const float> action) override {
    if (action[0] < 0) throw std::domain_error("negative");
    return {.frame = {}, .state = {}, .reward = action[0], .is_last = ++steps_ == length_};
  }

 private:
  int length_;
  std::function<void()> on_reset_;
  int32_t steps_ = 0;
};

// Has only what an environment must, and answers every step with the same time step.
struct Bare : Environment {
  Bare(const EnvironmentSpec& own, TimeStep answer) : own(own), answer(std::move(answer)) {}

  EnvironmentSpec spec() const override { return own; }
  TimeStep reset() override { return {.state = Array(DType::f32, {1})}; }
  TimeStep step(std::span<const float>) override { return answer; }

  EnvironmentSpec own;
  TimeStep answer;
};

template <class Make>
std::vector<std::unique_ptr<Environment>> several(int count, Make make) {
  std::vector<std::unique_ptr<Environment>> environments(count);
  for (int index = 0; index < count; ++index) environments[index] = make(index);
  return environments;
}

// Environment i has episodes of i + 1 steps.
Runner echoes(int count, int threads) {
  return {several(count, [](int index) { return std::make_unique<Echo>(index + 1); }), threads};
}

Runner bare(const TimeStep& answer,
            const EnvironmentSpec& spec = {.action_size = 1, .state_size = 1, .episode_length = 2}) {
  return {several(1, [&](int) { return std::make_unique<Bare>(spec, answer); }), 0};
}

std::vector<TimeStep> advance(Runner& runner, const std::vector<float>& actions) {
  runner.start(actions);
  return runner.wait();
}

}  // namespace

TEST_SUITE("envs") {
  TEST_CASE("the runner gives each environment its action, and resets those that ended") {
    Runner runner = echoes(2, 2);
    auto steps = advance(runner, {9, 9});
    CHECK((steps[0].is_first && steps[1].is_first));
    steps = advance(runner, {0.25, 0.5});
    CHECK((steps[0].reward == 0.25 && steps[0].is_last && steps[1].reward == 0.5 && !steps[1].is_last));
    steps = advance(runner, {-3, 4});  // Clipped.
    CHECK((steps[0].is_first && steps[1].reward == 1 && steps[1].is_last));
  }

  TEST_CASE("environments step between start and wait, without holding up the caller") {
    std::promise<void> entered, released;
    auto pause = [&] {
      entered.set_value();
      released.get_future().wait();
    };
    Runner runner(several(1, [&](int) { return std::make_unique<Echo>(1, pause); }), 1);
    runner.start(std::vector<float>{0});
    entered.get_future().wait();
    released.set_value();
    CHECK(runner.wait()[0].is_first);
  }

  TEST_CASE("results do not depend on the number of threads") {
    auto walkers = [](int threads) {
      auto make = [](uint64_t seed) { return make_environment("walker_walk", {.seed = seed, .action_repeat = 100}); };
      return Runner(several(3, make), threads);
    };
    Runner serial = walkers(0), parallel = walkers(3);
    std::vector<float> actions(18);
    for (int step = 0; step < 13; ++step) {
      for (size_t index = 0; index < actions.size(); ++index)
        actions[index] = std::sin(static_cast<float>(step + index));
      CHECK(advance(serial, actions) == advance(parallel, actions));
    }
    CHECK(serial.environment(2).body_mask() == parallel.environment(2).body_mask());
  }

  TEST_CASE("a restored runner knows which episodes have ended") {
    Runner original = echoes(12, 2), copy = echoes(12, 1);
    const std::vector<float> actions(12, 1);
    for (int step = 0; step < 4; ++step) advance(original, actions);
    copy.restore(original.save());
    for (int step = 0; step < 14; ++step) CHECK(advance(copy, actions) == advance(original, actions));
    CHECK_THROWS_AS(echoes(3, 0).restore(original.save()), InputError);
  }

  TEST_CASE("an environment needs only spec, reset and step") {
    Runner runner = bare({.state = Array(DType::f32, {1})});
    for (int count = 0; count < 5; ++count) {
      const TimeStep step = advance(runner, {0})[0];
      CHECK(step.frame == Array(DType::u8, {0, 0, 3}));
      CHECK(step.is_first == (count % 3 == 0));
      CHECK(step.is_last == (count == 2));
      CHECK_FALSE(step.is_terminal);
    }
    runner.restore(runner.save());
    CHECK(advance(runner, {0})[0].is_first);

    Runner falling = bare({.state = Array(DType::f32, {1}), .is_terminal = true});
    advance(falling, {0});
    CHECK(advance(falling, {0})[0].is_last);
  }

  TEST_CASE("the runner's time limit survives a restore, and a save without it is read") {
    auto long_echo = [] { return Runner(several(1, [](int) { return std::make_unique<Echo>(99); }), 0); };
    Runner original = long_echo(), copy = long_echo();
    for (int count = 0; count < 20; ++count) advance(original, {0});
    NamedArrays saved = original.save();
    copy.restore(saved);
    CHECK(advance(copy, {0})[0].is_last);
    saved.erase("steps");
    copy.restore(saved);
    CHECK_FALSE(advance(copy, {0})[0].is_first);
  }

  TEST_CASE("what an environment gets wrong is named") {
    auto fails = [](const TimeStep& answer, const char* cause) {
      Runner runner = bare(answer);
      advance(runner, {0});
      CHECK_THROWS_WITH_AS(advance(runner, {0}), doctest::Contains(cause), Error);
    };
    const Array state(DType::f32, {1});
    fails({.state = Array(DType::f64, {1})}, "step() gave a state of f64[1], but its spec() calls for f32[1]");
    fails({.frame = Array(DType::u8, {2, 2, 3}), .state = state}, "a frame of u8[2, 2, 3]");
    fails({.state = state, .reward = NAN}, "nan as the reward");
    fails({.state = Array(std::vector{INFINITY}, {1})}, "inf as state value 0");
    CHECK_THROWS_WITH_AS(bare({}, {.action_size = 1}), doctest::Contains("episode_length 0"), InputError);
  }

  TEST_CASE("failures reach the caller, and misuse is refused") {
    using doctest::Contains;
    Runner runner = echoes(2, 2);
    CHECK_THROWS_WITH_AS(runner.wait(), Contains("call start first"), Error);
    advance(runner, {0, 0});
    CHECK_THROWS_WITH_AS(advance(runner, {0}), Contains("needs 2 x 1"), Error);
    CHECK_THROWS_WITH_AS(advance(runner, {0, INFINITY}), Contains("environment 1 holds inf"), Error);
    CHECK_THROWS_WITH_AS(advance(runner, {0, -1}), "negative", std::domain_error);
    CHECK_THROWS_WITH_AS(runner.environment(2), Contains("no environment 2"), Error);
    CHECK_THROWS_AS(echoes(0, 1), InputError);

    runner.start(std::vector<float>{0, 0});  // Left running: destroying the runner must cope.
    CHECK_THROWS_WITH_AS(runner.save(), Contains("call wait first"), Error);
  }
}

}  // namespace bricks
