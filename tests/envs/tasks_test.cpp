#include "envs/tasks.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "envs/random.h"
#include "tests/support.h"

namespace bricks {
namespace {

std::vector<float> random_action(const Environment& environment, RandomStream& random) {
  std::vector<float> action(environment.spec().action_size);
  for (float& value : action) value = static_cast<float>(random.uniform(-1, 1));
  return action;
}

// `count` time steps, with a reset after the first half of them.
std::vector<TimeStep> play(Environment& environment, int count) {
  RandomStream random{3};
  std::vector<TimeStep> steps(count);
  for (int index = 0; index < count; ++index) {
    steps[index] = index == count / 2 ? environment.reset() : environment.step(random_action(environment, random));
  }
  return steps;
}

}  // namespace

TEST_SUITE("envs") {
  TEST_CASE("every task goes on bit for bit from a save, made after a reset or in mid-episode") {
    for (const TaskName& task : task_names()) {
      if (expect_task(task.name) != TaskKind::built_in) continue;
      CAPTURE(task.name);
      const auto original = make_environment(task.name, {.seed = 1});
      const TimeStep first = original->reset();
      CHECK(first.frame.shape() == Shape{64, 64, 3});
      CHECK(first.state.shape() == Shape{original->spec().state_size});
      for (int save = 0; save < 2; ++save) {
        const auto copy = make_environment(task.name, {.seed = 2});
        copy->restore(original->save());
        CHECK(copy->save() == original->save());
        CHECK(copy->body_mask() == original->body_mask());
        CHECK(copy->objects() == original->objects());
        CHECK(play(*copy, 60) == play(*original, 60));
      }
    }
  }

  TEST_CASE("an episode is 1000 control steps, whatever the action repeat") {
    const auto environment = make_environment("pendulum_swingup", {.action_repeat = 300});
    CHECK(environment->spec() == EnvironmentSpec{64, 1, 3, 4, 300, false, false});
    const std::vector<float> action = {0};
    CHECK_THROWS_WITH_AS(environment->step(action), doctest::Contains("call reset"), Error);
    const TimeStep first = environment->reset();
    CHECK((first.is_first && !first.is_last && first.reward == 0));
    for (int count = 1; count <= 4; ++count) {
      const TimeStep step = environment->step(action);
      CHECK(step.is_last == (count == 4));
      CHECK_FALSE((step.is_first || step.is_terminal));
    }
    CHECK(environment->save().at("state").as<double>()[0] == doctest::Approx(1000 * 0.02));  // The time.
    CHECK_THROWS_WITH_AS(environment->step(action), doctest::Contains("call reset"), Error);
  }

  TEST_CASE("a repeated action equals single steps, with their rewards added") {
    const auto single = make_environment("cartpole_balance", {.action_repeat = 1});
    const auto twice = make_environment("cartpole_balance", {.action_repeat = 2});
    CHECK(single->reset() == twice->reset());
    const std::vector<float> action = {0.5F};
    const float first_reward = single->step(action).reward;
    const TimeStep second = single->step(action);
    const TimeStep both = twice->step(action);
    CHECK(both.frame == second.frame);
    CHECK(both.state == second.state);
    CHECK(both.reward == doctest::Approx(first_reward + second.reward));
    CHECK(both.reward > 1);
  }

  TEST_CASE("actions are clipped and mapped onto each actuator's range") {
    // The quadruped's actuators filter their controls, so after 100 control steps activations equal controls.
    const auto environment = make_environment("quadruped_walk", {.action_repeat = 100});
    environment->reset();
    const std::vector<float> action = {0.5, 0, 1, -7, 7, -0.5, 0, 0, 0, 0, 0, 0};
    const std::vector<float> controls = {0.5, 0.05F, 0.8F, -1, 1.1F, -0.4F};
    const std::vector<float> state = environment->step(action).state.floats();
    for (size_t index = 0; index < controls.size(); ++index)
      CHECK(state[32 + index] == doctest::Approx(controls[index]));
  }

  TEST_CASE("environments that share a model keep their own seeds and targets") {
    const auto alone = make_environment("reacher_easy", {.seed = 1});
    const TimeStep first = alone->reset();
    const std::vector<float> action = {1, -1};
    const TimeStep second = alone->step(action);

    const auto same = make_environment("reacher_easy", {.seed = 1});
    const auto other = make_environment("reacher_easy", {.seed = 2});
    CHECK(same->reset() == first);
    CHECK(other->reset().state != first.state);
    CHECK(same->step(action) == second);
    CHECK(same->reset().state != first.state);
  }

  TEST_CASE("a 32 x 32 frame and mask are the 64 x 64 ones averaged down") {
    const auto small = make_environment("walker_walk", {.frame_size = 32});
    const auto large = make_environment("walker_walk", {.frame_size = 64});
    auto block_mean = [](const std::vector<float>& image, int channels, int index) {
      const int pixel = index / channels;
      const int corner = (pixel / 32 * 128 + pixel % 32 * 2) * channels + index % channels;
      return (image[corner] + image[corner + channels] + image[corner + 64 * channels] +
              image[corner + 65 * channels]) /
             4;
    };
    auto largest_error = [&](const Array& coarse, const Array& fine, int channels) {
      const std::vector<float> values = coarse.floats(), image = fine.floats();
      float largest = 0;
      for (int index = 0; index < 32 * 32 * channels; ++index) {
        largest = std::max(largest, std::abs(values.at(index) - block_mean(image, channels, index)));
      }
      return largest;
    };
    CHECK(largest_error(small->reset().frame, large->reset().frame, 3) <= 0.5);
    CHECK(largest_error(small->body_mask(), large->body_mask(), 1) <= 0.5);
    const std::vector<float> mask = small->body_mask().floats();
    CHECK(std::accumulate(mask.begin(), mask.end(), 0.F) > 30);
  }

  TEST_CASE("bad names, options, actions and saves are refused by name") {
    using doctest::Contains;
    CHECK_THROWS_WITH_AS(make_environment("walker_wlak"), Contains("did you mean \"walker_walk\"?"), InputError);
    CHECK_THROWS_WITH_AS(make_environment("cup_catch", {.frame_size = 0}), Contains("frame size"), InputError);
    CHECK_THROWS_WITH_AS(make_environment("cup_catch", {.action_repeat = 0}), Contains("action repeat"), InputError);

    const auto environment = make_environment("cup_catch");
    environment->reset();
    const NamedArrays before = environment->save();
    CHECK_THROWS_WITH_AS(environment->step(std::vector<float>{0}), Contains("takes 2 action values"), Error);
    CHECK_THROWS_WITH_AS(environment->step(std::vector<float>{0, NAN}), Contains("not finite"), Error);
    CHECK_THROWS_WITH_AS(environment->restore({}), Contains("has no 'progress'"), InputError);
    CHECK_THROWS_WITH_AS(environment->restore(make_environment("hopper_hop")->save()), Contains("'state'"), InputError);
    CHECK(environment->save() == before);
  }

  TEST_CASE("names tell the kinds of task apart, and a registered one is made by its factory") {
    register_task("my_cup", "Mine",
                  [](const EnvironmentOptions& options) { return make_environment("cup_catch", options); });
    CHECK(make_environment("my_cup", {.frame_size = 8})->spec().frame_size == 8);
    CHECK(std::ranges::count(task_names(), "my_cup", &TaskName::name) == 1);
    CHECK(expect_task("my_cup") == TaskKind::registered);
    CHECK(expect_task("absent/robot.xml") == TaskKind::model);
    CHECK(expect_task("ROBOT.XML") == TaskKind::model);
    CHECK(expect_task("gym:ALE/Pong-v5") == TaskKind::gym);
    CHECK(task_defaults("gym:ALE/Pong-v5").at("action_repeat") == "1");
    CHECK(task_defaults("walker_walk").empty());
    CHECK_THROWS_WITH_AS(expect_task("CartPole-v1"), doctest::Contains("\"gym:CartPole-v1\"?"), InputError);
    CHECK_THROWS_WITH_AS(register_task("lift", "", {}), doctest::Contains("already names"), InputError);
  }

  TEST_CASE("the random stream is SplitMix64, and its draws have the right moments") {
    CHECK(RandomStream{0}.bits() == 0xe220a8397b1dcdaf);
    constexpr int kDraws = 20000;
    RandomStream random{5};
    double uniform_mean = 0, normal_mean = 0, normal_variance = 0;
    for (int draw = 0; draw < kDraws; ++draw) {
      uniform_mean += random.uniform(2, 4) / kDraws;
      const double normal = random.normal();
      normal_mean += normal / kDraws;
      normal_variance += normal * normal / kDraws;
    }
    CHECK(std::abs(uniform_mean - 3) < 0.02);
    CHECK(std::abs(normal_mean) < 0.03);
    CHECK(std::abs(normal_variance - 1) < 0.04);
  }
}

}  // namespace bricks
