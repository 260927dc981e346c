// Measures TaskPrompt::measured_random: the mean return of uniform actions at action repeat 2.

#include <fmt/core.h>

#include <cmath>

#include "envs/prompts.h"
#include "envs/task.h"

namespace bricks {
namespace {

constexpr int kActionRepeat = 2;

// Random actions ignore the reward, so the tasks of a body can score the same episodes.
void measure_body(const std::vector<TaskPrompt>& prompts, int episodes) {
  const Task& first = find_task(prompts[0].task);
  Physics physics(compile_model(first.domain.file, first.domain.edit));
  RandomStream random{1};
  std::vector<double> sums(prompts.size()), squares(prompts.size());
  for (int episode = 0; episode < episodes; ++episode) {
    first.start_episode(physics, random);
    std::vector<double> returns(prompts.size());
    for (int step = 0; step < first.domain.control_steps; ++step) {
      for (ptrdiff_t motor = 0; step % kActionRepeat == 0 && motor < physics.model().nu; ++motor) {
        const double* range = physics.model().actuator_ctrlrange + 2 * motor;
        physics.data().ctrl[motor] = random.uniform(range[0], range[1]);
      }
      physics.step(first.domain.substeps);
      for (size_t task = 0; task < prompts.size(); ++task)
        returns[task] += find_task(prompts[task].task).reward(physics);
    }
    for (size_t task = 0; task < prompts.size(); ++task) {
      sums[task] += returns[task];
      squares[task] += returns[task] * returns[task];
    }
  }
  for (size_t task = 0; task < prompts.size(); ++task) {
    const double mean = sums[task] / episodes, variance = squares[task] / episodes - mean * mean;
    fmt::print("{:<18}{:>8.1f} +- {:.1f} (standard error of {} episodes)\n", prompts[task].task, mean,
               std::sqrt(variance / (episodes - 1)), episodes);
  }
}

}  // namespace
}  // namespace bricks

int main() {
  using namespace bricks;
  for (const char* task : {"walker_walk", "stickman_walk", "cheetah_run"}) measure_body(body_prompts(task), 100);
  measure_body(body_prompts("quadruped_walk"), 500);  // Its return depends on which way up it lands.
}
