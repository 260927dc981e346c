#pragma once

#include <mujoco/mujoco.h>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tensor/array.h"

namespace bricks {

// A model's path is that of an embedded file, such as "suite/walker.xml", or else an absolute one.
inline bool is_embedded(const std::string& path) { return !path.starts_with('/'); }

// Compiles a model after `edit` (if any) has changed it. Throws InputError if MuJoCo refuses it.
// From the first call on, MuJoCo's errors are thrown as Error; it neither prints, writes a log file nor exits.
std::shared_ptr<const mjModel> compile_model(const std::string& path, const std::function<void(mjSpec&)>& edit);
std::shared_ptr<const mjModel> compile_spec(mjSpec& spec);

// One simulation of a shared model. Between calls, positions and velocities (and all that derives from them) describe
// the current state, while force and acceleration sensors describe the last physics step. Whatever MuJoCo would warn
// about and go on from, such as a diverged state, throws Error.
class Physics {
 public:
  explicit Physics(std::shared_ptr<const mjModel> model);

  const mjModel& model() const { return model_; }
  const mjData& data() const { return *data_; }
  mjData& data() { return *data_; }

  // Named parts. They throw if the model has no such name.
  int id(mjtObj type, const char* name) const;
  const double* sensor(const char* name) const;
  double& joint_position(const char* name);

  // [geoms, 3], each in its body's frame: the part of the model that every simulation has its own copy of.
  std::span<double> geom_positions() { return geom_positions_; }

  void clear();               // Back to the model's initial state.
  void refresh();             // Call after writing a state by hand.
  void evaluate_unpowered();  // As refresh(), and sets the force sensors too, with the actuators off.
  void step(int physics_steps);

  NamedArrays save() const;
  void restore(const NamedArrays& saved);

 private:
  void throw_on_warning() const;

  std::shared_ptr<const mjModel> shared_;
  std::vector<double> geom_positions_;
  mjModel model_;  // A shallow copy: its arrays are those of shared_, except for geom_pos.
  std::unique_ptr<mjData, decltype(&mj_deleteData)> data_;
};

}  // namespace bricks
