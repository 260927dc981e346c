// A task of your own: steer a point to a target. This program is the whole `bricks` command, with one task more:
//
//   environment train --task chase --agent dreamer --observation state --preset small --steps 1e4 --out runs/chase

#include <cmath>

#include "cli/command_line.h"
#include "envs/random.h"
#include "envs/tasks.h"

using namespace bricks;

class Chase : public Environment {
 public:
  explicit Chase(const EnvironmentOptions& options)
      : side_(options.renders ? options.frame_size : 0), random_{options.seed} {}

  EnvironmentSpec spec() const override {
    return {.frame_size = side_, .action_size = 2, .state_size = 4, .episode_length = 50};
  }

  TimeStep reset() override {
    for (float& place : places_) place = static_cast<float>(random_.uniform(-1, 1));
    return {.frame = draw(), .state = Array(places_, {4}), .is_first = true};
  }

  TimeStep step(std::span<const float> action) override {
    for (const int axis : {0, 1}) places_[axis] = std::clamp(places_[axis] + 0.1f * action[axis], -1.f, 1.f);
    const float distance = std::hypot(places_[0] - places_[2], places_[1] - places_[3]);
    return {.frame = draw(), .state = Array(places_, {4}), .reward = std::exp(-2 * distance)};
  }

  // These two are optional. With them, a resumed run goes on in mid-episode, bit for bit.
  NamedArrays save() const override {
    return {{"places", Array(places_, {4})}, {"random", Array(std::vector{static_cast<int64_t>(random_.state)}, {})}};
  }
  void restore(const NamedArrays& saved) override {
    places_ = saved.at("places").floats();
    random_.state = saved.at("random").as<int64_t>()[0];
  }

 private:
  // The point is a red disc, and the target a green one.
  Array draw() const {
    Array frame(DType::u8, {side_, side_, 3});
    for (int pixel = 0; pixel < side_ * side_; ++pixel) {
      const auto [row, column] = std::div(pixel, side_);
      const double x = (2 * column + 1.0) / side_ - 1, y = (2 * row + 1.0) / side_ - 1;
      frame.as<uint8_t>()[3 * pixel + 0] = std::hypot(x - places_[0], y - places_[1]) < 0.2 ? 255 : 0;
      frame.as<uint8_t>()[3 * pixel + 1] = std::hypot(x - places_[2], y - places_[3]) < 0.2 ? 255 : 0;
    }
    return frame;
  }

  int side_;
  RandomStream random_;
  std::vector<float> places_ = {0, 0, 0, 0};  // x and y of the point, then of the target, within -1..1.
};

int main(int count, char** words) {
  register_task("chase", "Steer a point to a target",
                [](const EnvironmentOptions& options) { return std::make_unique<Chase>(options); });
  return run_command(count, words);
}
