#include "envs/model/model.h"

#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "envs/assets.h"
#include "envs/model/camera.h"
#include "envs/model/names.h"
#include "envs/model/plugin.h"
#include "tensor/io/files.h"

namespace bricks {
namespace {

constexpr double kMostSubsteps = 1e5;
// Models lock a joint with such damping. It would answer any speed with what MuJoCo takes for a divergence.
constexpr double kLockingDamping = 1e6;

void expect_controls(const mjModel& model) {
  if (model.nu == 0 || model.njnt == 0) {
    throw InputError("The model gives an agent nothing to move; it needs a joint and an <actuator>.");
  }
  for (int actuator = 0; actuator < model.nactuator; ++actuator) {
    const double* range = model.actuator_ctrlrange + ptrdiff_t{2} * model.actuator_ctrladr[actuator];
    // A motor's gear sets its scale. A servo's control is a position or a speed, for which -1 to 1 would be a guess.
    if (range[0] < range[1] || model.actuator_biastype[actuator] == mjBIAS_NONE) continue;
    const char* name = mj_id2name(&model, mjOBJ_ACTUATOR, actuator);
    throw InputError(fmt::format("Actuator {} of the model has no ctrlrange for actions to span; give it one.",
                                 name != nullptr ? fmt::format("{:?}", std::string(name)) : std::to_string(actuator)));
  }
}

void prepare(mjSpec& spec) {
  spec.option.enableflags &= ~mjENBL_SLEEP;  // What sleeps is no part of a saved state.
  const std::shared_ptr<const mjModel> model = compile_spec(spec);
  expect_controls(*model);
  add_automatic_camera(spec, *model);
}

// The first keyframe, or else the pose that the file describes, with noise.
void start(Physics& physics, RandomStream& random, double noise) {
  const mjModel& model = physics.model();
  mjData& data = physics.data();
  if (model.nkey > 0) mj_resetDataKeyframe(&model, &data, 0);
  std::vector<double> nudge(model.nv);
  for (double& value : nudge) value = random.uniform(-noise, noise);
  mj_integratePos(&model, data.qpos, nudge.data(), 1);  // Which keeps quaternions of unit length.
  for (int index = 0; index < model.nv; ++index) {
    const double velocity = random.uniform(-noise, noise);
    if (model.dof_damping[index] < kLockingDamping) data.qvel[index] += velocity;
  }
}

std::vector<double> observe(const Physics& physics) {
  const mjModel& model = physics.model();
  const mjData& data = physics.data();
  std::vector<double> state;
  for (const auto part : {std::span(data.qpos, model.nq), std::span(data.qvel, model.nv), std::span(data.act, model.na),
                          std::span(data.sensordata, model.nsensordata)}) {
    state.insert(state.end(), part.begin(), part.end());
  }
  return state;
}

// Where in sensordata "name" or "name[2]" is.
int sensor_address(const mjModel& model, const std::string& text, const std::string& remedy) {
  const size_t bracket = text.ends_with(']') ? text.rfind('[') : std::string::npos;
  const std::string name = text.substr(0, bracket);
  const int sensor = expect_named(model, mjOBJ_SENSOR, name, remedy);
  if (model.sensor_type[sensor] == mjSENS_USER) {
    throw InputError(fmt::format("Nothing computes the user sensor {:?}; give another, or --model.plugin.", name));
  }
  if (name == text) return model.sensor_adr[sensor];
  for (int index = 0; index < model.sensor_dim[sensor]; ++index) {
    if (text == fmt::format("{}[{}]", name, index)) return model.sensor_adr[sensor] + index;
  }
  throw InputError(fmt::format("There is no {:?}; that sensor's values are {}[0] to {}[{}].", text, name, name,
                               model.sensor_dim[sensor] - 1));
}

// The library stays loaded for good.
decltype(&bricks_reward) load_plugin(const std::string& path) {
  void* library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw InputError(fmt::format("Cannot load the plug-in: {}.", dlerror()));
  void* function = dlsym(library, "bricks_reward");
  if (function == nullptr) {
    throw InputError(fmt::format("{} has no function bricks_reward; in C++, declare it extern \"C\".", path));
  }
  return reinterpret_cast<decltype(&bricks_reward)>(function);
}

void add_outcomes(Task& task, const mjModel& model, const ModelOptions& options) {
  if (options.plugin.empty()) {
    const int reward = sensor_address(model, options.reward, "--model.reward SENSOR, or --model.plugin FILE");
    task.reward = [reward](const Physics& physics) { return physics.data().sensordata[reward]; };
    if (options.terminal.empty()) return;
    const int terminal = sensor_address(model, options.terminal, "--model.terminal SENSOR");
    task.is_terminal = [terminal](const Physics& physics) { return physics.data().sensordata[terminal] > 0; };
    return;
  }
  if (options.reward != ModelOptions().reward || !options.terminal.empty()) {
    throw InputError("A plug-in gives the reward and ends episodes; leave out --model.reward and --model.terminal.");
  }
  // It keeps nothing of its own, so it can be asked twice.
  const auto ask = [plugin = load_plugin(options.plugin)](const Physics& physics) {
    int is_terminal = 0;
    const double reward = plugin(&physics.model(), &physics.data(), &is_terminal);
    return std::pair(reward, is_terminal != 0);
  };
  task.plugin_identity = hash_of(read_file(options.plugin));
  task.reward = [ask](const Physics& physics) { return ask(physics).first; };
  task.is_terminal = [ask](const Physics& physics) { return ask(physics).second; };
}

}  // namespace

Task model_task(const std::string& path, const EnvironmentOptions& options) {
  Task task;
  task.name = task.domain.file = std::filesystem::absolute(path).lexically_normal();
  task.domain.edit = prepare;
  task.domain.assets = shared_assets(task);
  const mjModel& model = *task.domain.assets->model;

  const double substeps = std::max(1.0, std::round(options.model.control_step / model.opt.timestep));
  if (!(substeps <= kMostSubsteps)) {
    throw InputError(fmt::format("A model.control_step of {} s is over {} of the model's time steps of {} s; lower it.",
                                 options.model.control_step, kMostSubsteps, model.opt.timestep));
  }
  task.domain.substeps = static_cast<int>(substeps);
  task.domain.control_steps = options.time_limit > 0 ? options.time_limit : kDefaultTimeLimit;
  if (!options.model.camera.empty()) {
    task.domain.camera = named_camera(model, options.model.camera);
  } else if (options.renders) {
    task.domain.camera = default_camera(*task.domain.assets);
  }
  task.domain.observe = observe;
  task.randomize = [noise = options.model.reset_noise](Physics& physics, RandomStream& random) {
    start(physics, random, noise);
  };
  add_outcomes(task, model, options.model);
  return task;
}

}  // namespace bricks
