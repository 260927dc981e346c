#include <cmath>

#include "envs/tasks.h"
#include "tests/support.h"

namespace bricks {

TEST_SUITE("envs") {
  TEST_CASE("the balls stay apart and in the box, collide, and keep their energy whatever the action") {
    const auto balls = make_environment("balls", {.seed = 1, .action_repeat = 1});
    const auto pushed = make_environment("balls", {.seed = 1, .action_repeat = 1});
    CHECK(balls->spec() == EnvironmentSpec{64, 1, 12, 200, 1, false, false});
    float closest = 2, farthest = 0;
    for (int episode = 0; episode < 3; ++episode) {
      pushed->reset();
      for (TimeStep step = balls->reset(); !step.is_last;) {
        step = balls->step(std::vector{0.f});
        REQUIRE(pushed->step(std::vector{1.f}) == step);
        const std::vector<float> state = step.state.floats();
        float nearest_gap = 2, squared_speeds = 0;
        for (int own = 0; own < 6; own += 2) {
          const int next = (own + 2) % 6;
          const float apart = std::hypot(state[own] - state[next], state[own + 1] - state[next + 1]);
          const float out = std::max(std::abs(state[own]), std::abs(state[own + 1]));
          closest = std::min(closest, apart);
          farthest = std::max(farthest, out);
          nearest_gap = std::min({nearest_gap, apart - 0.4f, 0.8f - out});
          squared_speeds += state[6 + own] * state[6 + own] + state[7 + own] * state[7 + own];
        }
        if (nearest_gap > 0) REQUIRE(squared_speeds == doctest::Approx(3));
      }
    }
    CHECK((closest > 0.38f && closest < 0.41f));
    CHECK((farthest > 0.79f && farthest < 0.82f));
  }

  TEST_CASE("an object's mask, pixel and position agree with the frame") {
    CHECK_FALSE(make_environment("pendulum_swingup")->objects());
    const auto balls = make_environment("balls", {.seed = 2});
    const TimeStep step = balls->reset();
    const Objects objects = balls->objects().value();
    CHECK(balls->body_mask() == Array(DType::u8, {64, 64}));
    CHECK(objects.contact == Array(DType::boolean, {3}));
    const std::vector<float> pixels = objects.pixels.floats(), position = objects.position.floats();
    for (size_t ball = 0; ball < 3; ++ball) {
      // The frame shows -1..1 m, with y up.
      CHECK(pixels[2 * ball] == doctest::Approx(31.5 - 32 * position[3 * ball + 1]));
      CHECK(pixels[2 * ball + 1] == doctest::Approx(31.5 + 32 * position[3 * ball]));
      double area = 0, rows = 0, columns = 0, own_color = 0;
      for (size_t row = 0; row < 64; ++row) {
        for (size_t column = 0; column < 64; ++column) {
          if (objects.mask.as<uint8_t>()[64 * row + column] != ball + 1) continue;
          area += 1;
          rows += static_cast<double>(row);
          columns += static_cast<double>(column);
          own_color += step.frame.as<uint8_t>()[3 * (64 * row + column) + ball];
        }
      }
      CHECK(area == doctest::Approx(3.1416 * 6.4 * 6.4).epsilon(0.05));
      CHECK(std::hypot(rows / area - pixels[2 * ball], columns / area - pixels[2 * ball + 1]) < 0.25);
      CHECK(own_color / area > 190);
    }
  }
}

}  // namespace bricks
