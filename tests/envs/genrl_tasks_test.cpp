#include <cmath>
#include <numbers>

#include "envs/task.h"
#include "envs/tasks.h"
#include "tests/support.h"

namespace bricks {

using doctest::Approx;
using std::numbers::pi;

TEST_SUITE("envs") {
  TEST_CASE("the stickman has GenRL's sizes, mass and motors") {
    CHECK(make_environment("stickman_walk")->spec() == EnvironmentSpec{64, 10, 44, 500, 2, false, false});
    const Domain& domain = find_task("stickman_walk").domain;
    const Physics physics(compile_model(domain.file, domain.edit));
    const mjModel& model = physics.model();
    CHECK(domain.substeps * model.opt.timestep == Approx(0.025));
    CHECK(mj_getTotalmass(&model) == Approx(34.9).epsilon(0.002));

    struct Motor {
      const char* joint;
      double low, high, gear;
    };
    const std::vector<Motor> motors = {{"right_hip", -20, 100, 100},      {"right_knee", -150, 0, 50},
                                       {"right_ankle", -45, 45, 20},      {"left_hip", -20, 100, 100},
                                       {"left_knee", -150, 0, 50},        {"left_ankle", -45, 45, 20},
                                       {"left_shoulder", -20, 100, 100},  {"left_elbow", 0, 150, 50},
                                       {"right_shoulder", -20, 100, 100}, {"right_elbow", 0, 150, 50}};
    for (size_t index = 0; index < motors.size(); ++index) {
      const ptrdiff_t joint = physics.id(mjOBJ_JOINT, motors[index].joint);
      CHECK(model.actuator_trnid[2 * index] == joint);
      CHECK(model.actuator_gear[6 * index] == motors[index].gear);
      CHECK(model.jnt_range[2 * joint] * 180 / pi == Approx(motors[index].low));
      CHECK(model.jnt_range[2 * joint + 1] * 180 / pi == Approx(motors[index].high));
    }
    auto height = [&](const char* body) { return physics.data().xpos[3 * physics.id(mjOBJ_BODY, body) + 2]; };
    CHECK(height("head") == Approx(1.7));
    CHECK(height("left_hand") == Approx(0.85));
    CHECK(height("right_foot") == Approx(0.05));
  }

  TEST_CASE("the stickman is paid for height, posture and speed") {
    Physics physics(compile_model(find_task("stickman_walk").domain.file, {}));
    auto reward = [&](const char* task, double height, double tilt, double speed) {
      physics.joint_position("rootz") = height - 1.25;
      physics.joint_position("rooty") = tilt;
      physics.data().qvel[1] = speed;
      physics.refresh();
      return find_task(task).reward(physics);
    };
    CHECK(reward("stickman_stand", 1.15, 0, 0.01) == Approx(1));
    CHECK(reward("stickman_stand", 1.15, 0, -0.01) == Approx(1.0 / 6));
    CHECK(reward("stickman_stand", 0.575, pi / 2, 0.01) == Approx((3 * 0.1 + 0.5) / 4));
    CHECK(reward("stickman_walk", 1.25, 0, 0.5) == Approx(3.5 / 6));
    CHECK(reward("stickman_walk", 1.25, pi, 2) == Approx(0.75));
    CHECK(reward("stickman_run", 1.25, 0, 2) == Approx(2.25 / 6));
  }

  TEST_CASE("a standing quadruped is paid for being upright alone") {
    const Task& task = find_task("quadruped_stand");
    Physics physics(compile_model(task.domain.file, task.domain.edit));
    physics.data().qvel[0] = -3;
    physics.data().qpos[3] = std::cos(pi / 6);  // Rolled by 60 degrees.
    physics.data().qpos[4] = std::sin(pi / 6);
    physics.refresh();
    CHECK(task.reward(physics) == Approx(0.75));
  }
}

}  // namespace bricks
