// Times every Control Suite task on one core: making it, a control step, and a frame and a body mask at three sizes.
// Then whole episodes of the scenes with objects, and frames of meshes.

#include <fmt/core.h>

#include <ctime>

#include "envs/render/renderer.h"
#include "envs/scenes/lift.h"
#include "envs/scripts.h"
#include "envs/task.h"
#include "envs/tasks.h"

namespace bricks {
namespace {

constexpr int kPoses = 50;
constexpr int kStepsPerPose = 20;
constexpr int kFramesPerPose = 4;
constexpr int kEpisodes = 10;

// CPU time, which other programs on the machine disturb far less than the clock on the wall. It is the whole
// process's, because MuJoCo compiles a model on several threads.
template <class Work>
double milliseconds(int repeats, Work work) {
  const std::clock_t start = std::clock();
  for (int repeat = 0; repeat < repeats; ++repeat) work();
  return 1e3 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / repeats;
}

void time_task(const Task& task) {
  std::unique_ptr<Environment> first;
  const double first_ms = milliseconds(1, [&] { first = make_environment(task.name); });
  const double next_ms = milliseconds(8, [&] { make_environment(task.name); });
  fmt::print("{:<18}{:>8.0f}{:>8.2f}", task.name, first_ms, next_ms);

  Physics physics(compile_model(task.domain.file, task.domain.edit));
  const mjModel& model = physics.model();
  const render::Resources resources(model);
  for (int size : {32, 64, 128}) {
    render::Renderer renderer(model, resources, task.domain.camera, size);
    RandomStream random{1};
    task.start_episode(physics, random);
    double step_ms = 0, frame_ms = 0, mask_ms = 0;
    for (int pose = 0; pose < kPoses; ++pose) {
      step_ms += milliseconds(kStepsPerPose, [&] {
        for (double& control : std::span(physics.data().ctrl, model.nu)) control = random.uniform(-1, 1);
        physics.step(task.domain.substeps);
        task.reward(physics);
      });
      frame_ms += milliseconds(kFramesPerPose, [&] { renderer.frame(model, physics.data()); });
      mask_ms += milliseconds(kFramesPerPose, [&] { renderer.body_mask(model, physics.data()); });
    }
    if (size == 32) fmt::print("{:>8.3f}", step_ms / kPoses);
    fmt::print("{:>10.3f}{:>9.3f}", frame_ms / kPoses, mask_ms / kPoses);
  }
  fmt::print("\n");
}

void time_episodes(const std::string& task, const std::string& policy) {
  const auto environment = make_environment(task, {.action_repeat = 1});
  const ScriptFactory make_script = find_script(policy, task);
  RandomStream seeds;
  double total_reward = 0;
  const double episode_ms = milliseconds(kEpisodes, [&] {
    const Script script = make_script(environment->spec(), {seeds.bits()});
    for (TimeStep step = environment->reset(); !step.is_last; total_reward += step.reward) {
      step = environment->step(script(step));
    }
  });
  fmt::print("{:<18}{:<14}{:>8.0f}{:>8.1f}\n", task, policy, 1e3 * environment->spec().episode_length / episode_ms,
             total_reward / kEpisodes);
}

// A ring with its shadow and reflection. It spans half the picture.
void time_mesh(int resolution) {
  const std::string text = fmt::format(
      R"(<mujoco><asset><mesh name="ring" builtin="supertorus" params="{} .4 1 1"/><material name="floor" reflectance=".2"/></asset>
         <worldbody><camera pos="0 -6 4.5" xyaxes="1 0 0 0 1 2"/><light directional="true" dir=".5 .3 -1"/>
           <geom type="plane" size="0 0 1" material="floor"/><geom type="mesh" mesh="ring" pos="0 0 1.5" euler="40 0 0"/>
         </worldbody></mujoco>)",
      resolution);
  const std::unique_ptr<mjSpec, decltype(&mj_deleteSpec)> spec(mj_parseXMLString(text.c_str(), nullptr, nullptr, 0),
                                                               mj_deleteSpec);
  Physics physics(compile_spec(*spec));
  const render::Resources resources(physics.model());
  render::Renderer renderer(physics.model(), resources, 0, 64);
  fmt::print("{:>7} triangles{:>8.2f} ms a frame\n", physics.model().nmeshface,
             milliseconds(kPoses, [&] { renderer.frame(physics.model(), physics.data()); }));
}

}  // namespace
}  // namespace bricks

int main() {
  fmt::print("Milliseconds of CPU time, over one episode of random actions. first, next: making an environment.\n");
  fmt::print("task                 first    next    step  frame 32  mask 32  frame 64  mask 64 frame 128 mask 128\n");
  for (const bricks::Task& task : bricks::suite_tasks()) bricks::time_task(task);

  fmt::print("\nControl steps a second of CPU time, with resets and a 64 x 64 frame for each step.\n");
  fmt::print("task              policy         steps/s  return\n");
  for (const bricks::Task& task : bricks::lift_tasks()) {
    for (const std::string& policy : bricks::script_names()) bricks::time_episodes(task.name, policy);
  }
  bricks::time_episodes("balls", "random");
  fmt::print("\n");
  for (const int resolution : {22, 71, 224}) bricks::time_mesh(resolution);
}
