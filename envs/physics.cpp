#include "envs/physics.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <mutex>
#include <utility>

#include "envs/saved.h"
#include "tensor/io/embedded.h"

namespace bricks {
namespace {

// Warnings are dropped here because mjData counts them too, per simulation.
void throw_errors(const mjLogMessage* message) {
  if (message->level == mjLOG_ERROR) throw Error(fmt::format("MuJoCo failed: {}", message->subject));
}

std::string one_line(std::string message) {
  message.erase(message.find_last_not_of('\n') + 1);
  std::ranges::replace(message, '\n', ' ');
  return message;
}

}  // namespace

std::shared_ptr<const mjModel> compile_model(const std::string& path, const std::function<void(mjSpec&)>& edit) {
  static std::once_flag handler_set;
  std::call_once(handler_set, mju_setLogHandler, throw_errors);

  mjVFS files;
  mj_defaultVFS(&files);
  const std::unique_ptr<mjVFS, decltype(&mj_deleteVFS)> release_files(&files, mj_deleteVFS);
  auto add = [&](const char* name, std::string_view text) {
    mj_addBufferVFS(&files, name, text.data(), static_cast<int>(text.size()));
  };
  const std::string file = is_embedded(path) ? std::filesystem::path(path).filename().string() : path;
  if (is_embedded(path)) {
    add(file.c_str(), embedded_file(path));
    for (const char* name : {"common/materials.xml", "common/skybox.xml", "common/visual.xml"}) {
      add(name, embedded_file(fmt::format("suite/{}", name)));
    }
  }

  std::array<char, 1024> reason{};
  const std::unique_ptr<mjSpec, decltype(&mj_deleteSpec)> spec(
      mj_parseXML(file.c_str(), &files, reason.data(), reason.size()), mj_deleteSpec);
  if (!spec) throw InputError(fmt::format("MuJoCo cannot read {}: {}", file, one_line(reason.data())));
  try {
    if (edit) edit(*spec);
    return compile_spec(*spec);
  } catch (const InputError& error) {
    throw InputError(fmt::format("Cannot use {}. {}", file, error.what()));
  }
}

std::shared_ptr<const mjModel> compile_spec(mjSpec& spec) {
  mjModel* model = mj_compile(&spec, nullptr);
  if (model == nullptr)
    throw InputError(fmt::format("MuJoCo cannot compile the model: {}", one_line(mjs_getError(&spec))));
  return {model, mj_deleteModel};
}

Physics::Physics(std::shared_ptr<const mjModel> model)
    : shared_(std::move(model)),
      geom_positions_(shared_->geom_pos, shared_->geom_pos + 3 * shared_->ngeom),
      model_(*shared_),
      data_(mj_makeData(shared_.get()), mj_deleteData) {
  model_.geom_pos = geom_positions_.data();
  refresh();
}

int Physics::id(mjtObj type, const char* name) const {
  const int found = mj_name2id(&model_, type, name);
  if (found < 0) throw Error(fmt::format("The model has no {} named '{}'.", mju_type2Str(type), name));
  return found;
}

const double* Physics::sensor(const char* name) const {
  return data_->sensordata + model_.sensor_adr[id(mjOBJ_SENSOR, name)];
}

double& Physics::joint_position(const char* name) { return data_->qpos[model_.jnt_qposadr[id(mjOBJ_JOINT, name)]]; }

void Physics::clear() {
  mj_resetData(&model_, data_.get());
  evaluate_unpowered();
}

void Physics::refresh() {
  mj_step1(&model_, data_.get());
  throw_on_warning();
}

void Physics::evaluate_unpowered() {
  mjModel unpowered = model_;
  unpowered.opt.disableflags |= mjDSBL_ACTUATION;
  mj_forward(&unpowered, data_.get());
  refresh();  // Steps then start from what restore() would compute.
}

void Physics::step(int physics_steps) {
  // The first half of the first step was done by the last refresh(). mj_step2 cannot finish an RK4 step, though.
  const bool half_done = model_.opt.integrator != mjINT_RK4;
  for (int index = 0; index < physics_steps; ++index) {
    (index == 0 && half_done ? mj_step2 : mj_step)(&model_, data_.get());
    throw_on_warning();
  }
  refresh();
}

NamedArrays Physics::save() const {
  Array state(DType::f64, {mj_stateSize(&model_, mjSTATE_INTEGRATION)});
  mj_getState(&model_, data_.get(), state.as<double>().data(), mjSTATE_INTEGRATION);
  return {
      {"state", state},
      {"sensors", Array(std::vector(data_->sensordata, data_->sensordata + model_.nsensordata), {model_.nsensordata})},
      {"geom_positions", Array(geom_positions_, {model_.ngeom, 3})}};
}

void Physics::restore(const NamedArrays& saved) {
  const auto state = saved_values<double>(saved, "state", mj_stateSize(&model_, mjSTATE_INTEGRATION));
  const auto sensors = saved_values<double>(saved, "sensors", model_.nsensordata);
  const auto geom_positions = saved_values<double>(saved, "geom_positions", geom_positions_.size());
  std::copy(geom_positions.begin(), geom_positions.end(), geom_positions_.begin());
  mj_resetData(&model_, data_.get());
  mj_setState(&model_, data_.get(), state.data(), mjSTATE_INTEGRATION);
  refresh();
  std::copy(sensors.begin(), sensors.end(), data_->sensordata);
}

void Physics::throw_on_warning() const {
  for (int kind = 0; kind < mjNWARNING; ++kind) {
    if (data_->warning[kind].number > 0) {
      const bool has_diverged = kind == mjWARN_BADQPOS || kind == mjWARN_BADQVEL || kind == mjWARN_BADQACC;
      throw Error(fmt::format("The simulation of '{}' cannot go on: {}{}", model_.names,
                              mju_warningText(kind, data_->warning[kind].lastinfo),
                              has_diverged ? " A smaller timestep, or more armature or damping, may steady it." : ""));
    }
  }
}

}  // namespace bricks
