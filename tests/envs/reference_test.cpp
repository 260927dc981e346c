// Comparisons with data recorded from dm_control and its OpenGL renderer.

#include <algorithm>
#include <cmath>
#include <map>

#include "envs/render/renderer.h"
#include "envs/task.h"
#include "envs/tasks.h"
#include "tensor/io/npz.h"
#include "tests/support.h"

namespace bricks {
namespace {

constexpr double kTolerance = 1e-5;

double largest_difference(std::span<const double> ours, std::span<const double> recorded) {
  REQUIRE(ours.size() == recorded.size());
  double largest = 0;
  for (size_t index = 0; index < ours.size(); ++index) {
    const double difference = std::abs(ours[index] - recorded[index]);
    largest = std::isnan(difference) ? INFINITY : std::max(largest, difference);
  }
  return largest;
}

struct Recording {
  explicit Recording(const Task& recorded_task)
      : task(recorded_task),
        arrays(read_npz(test_data("dmc/" + task.name + ".npz"))),
        model(compile_model(task.domain.file, task.domain.edit)),
        physics(model) {
    if (arrays.contains("model_geom_pos")) write(all("model_geom_pos"), physics.geom_positions());
  }

  static void write(std::span<const double> values, std::span<double> target) {
    REQUIRE(values.size() == target.size());
    std::copy(values.begin(), values.end(), target.begin());
  }

  std::span<const double> all(const std::string& key) const { return arrays.at(key).as<double>(); }

  template <class T = double>
  std::span<const T> row(const std::string& key, int64_t index) const {
    const Array& array = arrays.at(key);
    const int64_t width = array.size() / array.shape()[0];
    return array.as<T>().subspan(index * width, width);
  }

  std::span<double> qpos() { return {physics.data().qpos, static_cast<size_t>(model->nq)}; }
  std::span<double> qvel() { return {physics.data().qvel, static_cast<size_t>(model->nv)}; }
  std::span<double> act() { return {physics.data().act, static_cast<size_t>(model->na)}; }

  void load_state(int64_t index) {
    physics.clear();
    write(row("qpos", index), qpos());
    write(row("qvel", index), qvel());
    write(row("act", index), act());
    write(row("warmstart", index), {physics.data().qacc_warmstart, qvel().size()});
    physics.refresh();
  }

  const Task& task;
  NamedArrays arrays;
  std::shared_ptr<const mjModel> model;
  Physics physics;
};

void check_steps(Recording& recording) {
  const Task& task = recording.task;
  Physics& physics = recording.physics;
  const int64_t rows = recording.arrays.at("qpos").shape()[0];
  REQUIRE(rows > 0);
  for (int64_t row = 0; row < rows; ++row) {
    CAPTURE(row);
    recording.load_state(row);
    Recording::write(recording.row("action", row), {physics.data().ctrl, static_cast<size_t>(physics.model().nu)});
    physics.step(task.domain.substeps);
    CHECK(largest_difference(recording.qpos(), recording.row("next_qpos", row)) <= kTolerance);
    CHECK(largest_difference(recording.qvel(), recording.row("next_qvel", row)) <= kTolerance);
    CHECK(largest_difference(recording.act(), recording.row("next_act", row)) <= kTolerance);
    CHECK(largest_difference(task.domain.observe(physics), recording.row("obs", row)) <= kTolerance);
    CHECK(std::abs(task.reward(physics) - recording.all("reward")[row]) <= kTolerance);
    CHECK(physics.data().ncon == recording.row<int32_t>("ncon", row)[0]);
  }
  for (ptrdiff_t control = 0; control < physics.model().nu; ++control) {
    CHECK(physics.model().actuator_ctrlrange[2 * control] == recording.all("action_min")[control]);
    CHECK(physics.model().actuator_ctrlrange[2 * control + 1] == recording.all("action_max")[control]);
  }
}

// A reset that makes the recorded draws must end in the first recorded state, with its observation.
void check_recorded_reset(Recording& recording) {
  Task replay = recording.task;
  replay.randomize = [&](Physics&, RandomStream&) {
    const bool settles = recording.arrays.contains("reset_draw_qpos");
    Recording::write(settles ? recording.all("reset_draw_qpos") : recording.row("qpos", 0), recording.qpos());
    if (!settles) Recording::write(recording.row("qvel", 0), recording.qvel());
  };
  RandomStream unused;
  replay.start_episode(recording.physics, unused);
  CHECK(largest_difference(recording.qpos(), recording.row("qpos", 0)) <= kTolerance);
  CHECK(largest_difference(replay.domain.observe(recording.physics), recording.all("reset_obs")) <= kTolerance);
}

void check_frames(Recording& recording) {
  const Shape& shape = recording.arrays.at("frames").shape();
  REQUIRE(shape[0] > 0);
  const render::Resources resources(*recording.model);
  render::Renderer renderer(*recording.model, resources, recording.task.domain.camera, static_cast<int>(shape[1]));
  Physics& physics = recording.physics;
  for (int64_t index = 0; index < shape[0]; ++index) {
    CAPTURE(index);
    physics.clear();
    Recording::write(recording.row("frame_qpos", index), recording.qpos());
    physics.refresh();

    const Array frame = renderer.frame(physics.model(), physics.data());
    REQUIRE(frame.shape() == Shape(shape.begin() + 1, shape.end()));
    const uint8_t* recorded_level = recording.row<uint8_t>("frames", index).data();
    double error = 0;
    for (uint8_t level : frame.as<uint8_t>()) error += std::abs(level - *recorded_level++);
    CHECK(error / static_cast<double>(frame.size()) <= 1.5);

    const Array labels = renderer.segmentation(physics.model(), physics.data());
    const int32_t* recorded_label = recording.row<int32_t>("frame_geom", index).data();
    double equal = 0;
    for (int32_t label : labels.as<int32_t>()) equal += label == *recorded_label++ ? 1 : 0;
    CHECK(equal / static_cast<double>(labels.size()) >= 0.995);
  }
}

// Both sides are samples of 200, so means differ by 0.1 standard deviations, give or take; we allow 4 times that.
void check_reset_statistics(Recording& recording) {
  constexpr int kResets = 200;
  std::map<std::string, std::vector<std::vector<double>>> samples;
  RandomStream random{7};
  for (int reset = 0; reset < kResets; ++reset) {
    recording.task.start_episode(recording.physics, random);
    samples["reset_qpos"].emplace_back(recording.qpos().begin(), recording.qpos().end());
    samples["reset_qvel"].emplace_back(recording.qvel().begin(), recording.qvel().end());
    if (recording.arrays.contains("reset_target_mean")) {
      const double* target =
          recording.physics.data().geom_xpos + ptrdiff_t{3} * recording.physics.id(mjOBJ_GEOM, "target");
      samples["reset_target"].emplace_back(target, target + 2);
    }
  }
  for (const auto& entry : samples) {
    const std::string& key = entry.first;
    for (size_t column = 0; column < recording.all(key + "_mean").size(); ++column) {
      CAPTURE(key);
      CAPTURE(column);
      double mean = 0, variance = 0;
      for (const auto& sample : entry.second) mean += sample.at(column) / kResets;
      for (const auto& sample : entry.second) variance += std::pow(sample[column] - mean, 2) / kResets;
      const double recorded_deviation = recording.all(key + "_std")[column];
      CHECK(std::abs(mean - recording.all(key + "_mean")[column]) <= 0.4 * recorded_deviation + 1e-9);
      CHECK(std::abs(std::sqrt(variance) - recorded_deviation) <= 0.3 * recorded_deviation + 1e-9);
    }
  }
}

}  // namespace

TEST_SUITE("reference") {
  // One case, because compiling a model takes longer than all its checks.
  TEST_CASE("all Control Suite tasks match the recorded steps, resets, frames and segmentations") {
    REQUIRE(suite_tasks().size() == 14);
    for (const Task& task : suite_tasks()) {
      CAPTURE(task.name);
      Recording recording(task);
      check_steps(recording);
      check_recorded_reset(recording);
      check_frames(recording);
      check_reset_statistics(recording);
    }
  }
}

}  // namespace bricks
