// A trained policy in a loop of your own, with no trainer, task or simulator. After examples/environment.cpp:
//
//   environment export runs/chase --policy chase.safetensors
//   policy chase.safetensors

#include <fmt/core.h>

#include <cmath>

#include "rl/exported_policy.h"

int main(int count, char** words) try {
  bricks::ExportedPolicy policy(count > 1 ? words[1] : "chase.safetensors");
  std::vector<float> places{0, 0, 0, 0};  // x and y of our point, then of its target.

  for (const auto& [x, y] : {std::pair{0.7f, -0.5f}, {-0.6f, 0.6f}, {-0.4f, -0.7f}}) {
    places[2] = x;
    places[3] = y;
    policy.reset();
    for (int step = 0; step < 50; ++step) {
      const std::vector<float> action = policy.act({.state = places});  // A camera's picture would go in .frame.
      for (const int axis : {0, 1}) places[axis] = std::clamp(places[axis] + 0.1f * action[axis], -1.f, 1.f);
    }
    fmt::print("{:.2f} from the target ({}, {})\n", std::hypot(places[0] - x, places[1] - y), x, y);
  }
} catch (const bricks::Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
