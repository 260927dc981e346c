#include "envs/task_environment.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "envs/actions.h"
#include "envs/assets.h"
#include "envs/objects.h"
#include "envs/render/renderer.h"
#include "envs/saved.h"

namespace bricks {
namespace {

std::shared_ptr<const Assets> furnished_assets(const Domain& domain, RandomStream random) {
  return std::make_shared<Assets>(domain.file, [&](mjSpec& spec) { domain.furnish(spec, random); });
}

// All that depends on the compiled model.
struct Simulation {
  Simulation(const Task& task, int frame_size, uint64_t furnishing)
      : furnishing(furnishing),
        assets(task.domain.furnish ? furnished_assets(task.domain, {furnishing}) : shared_assets(task)),
        physics(assets->model),
        renderer(*assets->model, assets->resources, task.domain.camera, frame_size) {
    for (const std::string& name : task.domain.objects) objects.push_back(physics.id(mjOBJ_BODY, name.c_str()));
  }

  uint64_t furnishing;  // The seed of Domain::furnish.
  std::shared_ptr<const Assets> assets;
  Physics physics;
  render::Renderer renderer;
  std::vector<int> objects;  // Body ids.
};

class TaskEnvironment : public Environment {
 public:
  TaskEnvironment(Task task, const EnvironmentOptions& options)
      : task_(std::move(task)),
        domain_(task_.domain),
        drawn_size_(options.frame_size),
        simulation_(std::make_unique<Simulation>(task_, options.frame_size, 0)),
        spec_{.frame_size = options.renders ? options.frame_size : 0,
              .action_size = domain_.controller ? domain_.actions : static_cast<int>(physics().model().nu),
              .state_size = static_cast<int>(domain_.observe(physics()).size()),
              .episode_length = (domain_.control_steps + options.action_repeat - 1) / options.action_repeat,
              .action_repeat = options.action_repeat,
              .can_terminate = task_.is_terminal != nullptr},
        random_{options.seed} {}

  EnvironmentSpec spec() const override { return spec_; }

  TimeStep reset() override {
    if (domain_.furnish) simulation_ = std::make_unique<Simulation>(task_, drawn_size_, random_.bits());
    task_.start_episode(physics(), random_);
    steps_left_ = domain_.control_steps;
    return observe(0);
  }

  TimeStep step(std::span<const float> action) override {
    if (steps_left_ <= 0) throw Error(fmt::format("{} has no episode in progress; call reset first.", task_.name));
    const std::vector<double> command = clipped(action);
    double reward = 0;
    for (int repeat = 0; repeat < spec_.action_repeat && steps_left_ > 0; ++repeat, --steps_left_) {
      domain_.controller ? domain_.controller(physics(), command) : hold_controls(command);
      reward += task_.reward(physics());
      if (task_.is_terminal && task_.is_terminal(physics())) {
        steps_left_ = 0;
        return observe(reward, true);
      }
    }
    return observe(reward);
  }

  Array body_mask() override {
    return simulation_->renderer.body_mask(physics().model(), physics().data(), simulation_->objects);
  }

  std::optional<Objects> objects() override {
    if (domain_.objects.empty()) return std::nullopt;
    const Array geoms = simulation_->renderer.segmentation(physics().model(), physics().data());
    return find_objects(physics(), simulation_->objects, domain_.camera, geoms);
  }

  NamedArrays save() const override {
    NamedArrays saved = physics().save();
    saved["progress"] = Array(std::vector<int64_t>{steps_left_, static_cast<int64_t>(random_.state)}, {2});
    if (domain_.furnish) saved["furnishing"] = Array(std::vector{static_cast<int64_t>(simulation_->furnishing)}, {1});
    if (const auto identity = simulation_->assets->identity) saved["model"] = Array(std::vector{*identity}, {1});
    if (task_.plugin_identity) saved["plugin"] = Array(std::vector{*task_.plugin_identity}, {1});
    return saved;
  }

  void restore(const NamedArrays& saved) override {
    auto expect_unchanged = [&](const char* key, std::optional<int64_t> identity, const std::string& what) {
      if (!saved.contains(key) || identity == saved_values<int64_t>(saved, key, 1)[0]) return;
      throw InputError(
          fmt::format("{} has changed since this run was saved; put it back as it was, or start a new run.", what));
    };
    expect_unchanged("model", simulation_->assets->identity, task_.name + " or a file that it uses");
    expect_unchanged("plugin", task_.plugin_identity, "The library of model.plugin");
    const auto progress = saved_values<int64_t>(saved, "progress", 2);
    auto restored = std::make_unique<Simulation>(
        task_, drawn_size_, domain_.furnish ? saved_values<int64_t>(saved, "furnishing", 1)[0] : 0);
    restored->physics.restore(saved);
    simulation_ = std::move(restored);
    steps_left_ = progress[0];
    random_.state = static_cast<uint64_t>(progress[1]);
  }

 private:
  Physics& physics() const { return simulation_->physics; }

  std::vector<double> clipped(std::span<const float> action) const {
    expect_action(task_.name, action, spec_.action_size);
    std::vector<double> command;
    for (const float value : action) command.push_back(std::clamp<double>(value, -1, 1));
    return command;
  }

  void hold_controls(std::span<const double> command) {
    for (size_t index = 0; index < command.size(); ++index) {
      const double* range = physics().model().actuator_ctrlrange + 2 * index;
      physics().data().ctrl[index] =
          range[0] < range[1] ? std::lerp(range[0], range[1], (command[index] + 1) / 2) : command[index];
    }
    physics().step(domain_.substeps);
  }

  TimeStep observe(double reward, bool is_terminal = false) {
    const std::vector<double> state = domain_.observe(physics());
    return {.frame = spec_.frame_size > 0 ? simulation_->renderer.frame(physics().model(), physics().data())
                                          : Array(DType::u8, {0, 0, 3}),
            .state = Array(std::vector<float>(state.begin(), state.end()), {spec_.state_size}),
            .reward = static_cast<float>(reward),
            .is_first = steps_left_ == domain_.control_steps,
            .is_last = steps_left_ == 0,
            .is_terminal = is_terminal};
  }

  const Task task_;
  const Domain& domain_;
  int drawn_size_;  // Of masks, and of frames if there are any.
  std::unique_ptr<Simulation> simulation_;
  EnvironmentSpec spec_;
  RandomStream random_;
  int64_t steps_left_ = 0;  // Control steps.
};

}  // namespace

std::unique_ptr<Environment> task_environment(Task task, const EnvironmentOptions& options) {
  return std::make_unique<TaskEnvironment>(std::move(task), options);
}

}  // namespace bricks
