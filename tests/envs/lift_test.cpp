#include "envs/scenes/lift.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "envs/scenes/demonstrator.h"
#include "envs/scenes/panda.h"
#include "envs/tasks.h"
#include "tests/support.h"

namespace bricks {
namespace {

using render::Vector;

// Lift without noise: the arm in its start pose, and a cube of the mean size in the middle of the table.
struct StillLift {
  const Task& task = find_task("lift");
  RandomStream random;
  Physics physics{compile_model(task.domain.file, [this](mjSpec& spec) {
    task.domain.furnish(spec, random);
    std::fill_n(mjs_asGeom(mjs_firstChild(mjs_findBody(&spec, "object"), mjOBJ_GEOM, 0))->size, 3, 0.021);
  })};

  StillLift() { panda::start(physics, random, 0); }

  LiftState hold(const std::vector<double>& action, int steps) {
    for (int step = 0; step < steps; ++step) panda::control(physics, action);
    const std::vector<double> state = task.domain.observe(physics);
    return LiftState::of(Array(state, {std::ssize(state)}).converted(DType::f32));
  }
};

const std::vector<double> kRest(7);

// How often the object rises past the lifted height, in one episode or until it has done so `enough` times.
int count_lifts(Environment& environment, TimeStep step, const Script& script, int enough) {
  int lifts = 0;
  for (bool was_up = false; !step.is_last && lifts < enough;) {
    step = environment.step(script(step));
    const bool is_up = LiftState::of(step.state).object.z > kLiftedHeight;
    lifts += is_up && !was_up ? 1 : 0;
    was_up = is_up;
  }
  return lifts;
}

}  // namespace

TEST_SUITE("envs") {
  // The numbers in these tests come from a separate implementation of the same arm and controller.
  TEST_CASE("the Panda starts above the table, and holds still under a zero action") {
    StillLift lift;
    const LiftState start = lift.hold(kRest, 0);
    CHECK(length(start.grip - Vector{-0.1028F, 0, 1.0110F}) < 1e-4);
    CHECK(length(start.grip_axes.z - Vector{0.127F, 0, -0.992F}) < 1e-3);
    CHECK(length(lift.hold(kRest, 100).grip - start.grip) < 1e-4);
    CHECK(std::abs(lift.task.reward(lift.physics) - 0.0116) < 1e-4);
  }

  TEST_CASE("a full action moves the hand about 5 mm along a world axis at first, and 12 mm a step later") {
    for (int axis = 0; axis < 3; ++axis) {
      CAPTURE(axis);
      StillLift lift;
      std::vector<double> action(7);
      action[axis] = 1;
      const Vector along{static_cast<float>(action[0]), static_cast<float>(action[1]), static_cast<float>(action[2])};
      const Vector start = lift.hold(action, 0).grip, first = lift.hold(action, 1).grip;
      const Vector sixth = lift.hold(action, 5).grip, seventh = lift.hold(action, 1).grip;
      CHECK(std::abs(dot(first - start, along) - 0.005) < 0.0015);
      CHECK(length(seventh - sixth - along * 0.012F) < 0.002);
    }
  }

  TEST_CASE("rotations are about world axes, and only the sign of the gripper's command counts") {
    StillLift lift;
    const Vector before = lift.hold(kRest, 0).grip_axes.x, after = lift.hold({0, 0, 0, 0, 0, 1, 0}, 5).grip_axes.x;
    CHECK(cross(before, after).z > 0.3);  // The hand points down, so a turn about its own z would go the other way.
    CHECK(lift.hold({0, 0, 0, 0, 0, 0, -0.01}, 20).joints[7] > 0.038);
    CHECK(lift.hold({0, 0, 0, 0, 0, 0, 0.01}, 20).joints[8] < 0.002);
  }

  TEST_CASE("the camera shows the cube at row 34, column 32, and it is no part of the body") {
    StillLift lift;
    lift.hold(kRest, 10);
    const auto environment = make_environment("lift");
    CHECK(environment->spec() == EnvironmentSpec{64, 7, 45, 125, 2, false, false});
    NamedArrays saved = lift.physics.save();
    saved.merge(environment->save());
    environment->restore(saved);
    const Objects objects = environment->objects().value();
    CHECK(std::hypot(objects.pixels.floats()[0] - 34, objects.pixels.floats()[1] - 32) < 1);
    const std::span mask = objects.mask.as<uint8_t>();
    CHECK(std::abs(std::ranges::count(mask.subspan(size_t{34} * 64, 64), 1) - 4.5) == 0.5);
    const Array body = environment->body_mask();
    CHECK(std::ranges::count(body.as<uint8_t>(), 1) > 200);
    for (size_t pixel = 0; pixel < mask.size(); ++pixel) REQUIRE(mask[pixel] + body.as<uint8_t>()[pixel] < 2);
  }

  TEST_CASE("the arena shows seven pairs of shape and colour, and holds out the other two") {
    using Pairs = std::set<std::pair<float, float>>;
    auto pairs_of = [](const char* task) {
      const auto environment = make_environment(task);
      Pairs pairs;
      for (int episode = 0; episode < 40; ++episode) {
        const TimeStep step = environment->reset();
        const LiftState state = LiftState::of(step.state);
        pairs.emplace(state.shape, state.color);
        Vector sum;
        const Array mask = environment->objects().value().mask;
        for (size_t pixel = 0; pixel < mask.bytes().size(); ++pixel) {
          const std::span color = step.frame.as<uint8_t>().subspan(3 * pixel, 3);
          const auto weight = static_cast<float>(mask.as<uint8_t>()[pixel]);
          sum = sum + Vector{weight * color[0], weight * color[1], weight * color[2]};
        }
        const std::array red_blue_green{sum.x, sum.z, sum.y};
        CHECK(std::ranges::max_element(red_blue_green) - red_blue_green.begin() == state.color);
      }
      return pairs;
    };
    CHECK(pairs_of("lift") == Pairs{{0, 0}});
    CHECK(pairs_of("arena") == Pairs{{0, 0}, {0, 1}, {0, 2}, {1, 0}, {1, 2}, {2, 0}, {2, 1}});
    CHECK(pairs_of("arena_held_out") == Pairs{{1, 1}, {2, 2}});
  }

  TEST_CASE("the reward is for nearness and a grasp, until success replaces both") {
    const auto environment = make_environment("lift", {.action_repeat = 1});
    const Script script = demonstrator(environment->spec(), {});
    TimeStep step = environment->reset();
    CHECK_FALSE(environment->objects().value().contact.as<bool>()[0]);
    int grasped_steps = 0;
    while ((step = environment->step(script(step))).reward < 1) {
      const LiftState state = LiftState::of(step.state);
      const Objects objects = environment->objects().value();
      REQUIRE(objects.position.floats()[2] <= 0.84);
      const double nearness = 1 - std::tanh(10 * length(state.grip - state.object));
      CHECK(step.reward == doctest::Approx((nearness + 0.25 * state.is_grasped) / 2.25));
      if (state.is_grasped != 0) grasped_steps += objects.contact.as<bool>()[0] ? 1 : -100;
    }
    CHECK(grasped_steps > 0);
    CHECK((step.reward == 1 && !step.is_last && LiftState::of(step.state).object.z > 0.84));
  }

  TEST_CASE("the demonstrator lifts each shape in at least 38 of 40 episodes") {
    const auto arena = make_environment("arena", {.seed = 1});
    std::array<int, 3> episodes{}, lifts{};
    while (std::ranges::min(episodes) < 40) {
      const TimeStep first = arena->reset();
      const auto shape = static_cast<size_t>(LiftState::of(first.state).shape);
      if (episodes.at(shape) == 40) continue;
      ++episodes.at(shape);
      lifts.at(shape) += count_lifts(*arena, first, demonstrator(arena->spec(), {}), 1);
    }
    for (const int count : lifts) CHECK(count >= 38);
  }

  TEST_CASE("the demonstrator copes with noise, and can let go and lift again") {
    const auto lift = make_environment("lift", {.seed = 1});
    CHECK(count_lifts(*lift, lift->reset(), demonstrator(lift->spec(), {1}, {.noise = 0.5}), 1) == 1);
    CHECK(count_lifts(*lift, lift->reset(), demonstrator(lift->spec(), {2}, {.lets_go = true}), 2) == 2);
    CHECK(count_lifts(*lift, lift->reset(), find_script("random", "lift")(lift->spec(), {3}), 1) == 0);
  }
}

}  // namespace bricks
