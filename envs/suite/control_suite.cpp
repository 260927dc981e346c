// The start states, observations and rewards of the DeepMind Control Suite (Tassa et al., 2018), and of the
// tasks that GenRL (Mazzaglia et al., 2024) adds to it.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "envs/task.h"

namespace bricks {
namespace {

using std::numbers::pi;
using Values = std::vector<double>;

// Entries of a row-major rotation matrix: kXZ is the world x component of the body's z axis.
constexpr int kXX = 0, kXZ = 2, kZZ = 8;

double square(double x) { return x * x; }
double clip(double x) { return std::clamp(x, 0.0, 1.0); }
double bell(double x) { return std::pow(0.1, x * x); }  // 1 at 0, and 0.1 at +-1.

double rotation(const Physics& physics, const char* body, int entry) {
  return physics.data().xmat[9 * physics.id(mjOBJ_BODY, body) + entry];
}

double upright(const Physics& physics, const char* body) { return (1 + rotation(physics, body, kZZ)) / 2; }

const double* position(const Physics& physics, const double* positions, mjtObj type, const char* name) {
  return positions + ptrdiff_t{3} * physics.id(type, name);
}

double forward_speed(const Physics& physics) { return physics.sensor("torso_subtreelinvel")[0]; }

// 1 with no control, 0.8 with all controls at their limits.
double small_control(const Physics& physics) {
  double sum = 0;
  for (double control : std::span(physics.data().ctrl, physics.model().nu)) sum += clip(1 - square(control));
  return (4 + sum / static_cast<double>(physics.model().nu)) / 5;
}

Values positions(const Physics& physics, int first = 0) {
  return {physics.data().qpos + first, physics.data().qpos + physics.model().nq};
}

Values velocities(const Physics& physics, int first = 0) {
  return {physics.data().qvel + first, physics.data().qvel + physics.model().nv};
}

Values vector_sensor(const Physics& physics, const char* name) {
  const double* values = physics.sensor(name);
  return {values, values + 3};
}

double touch(const Physics& physics, const char* name) { return std::log1p(*physics.sensor(name)); }

Values join(std::initializer_list<Values> parts) {
  Values joined;
  for (const Values& part : parts) joined.insert(joined.end(), part.begin(), part.end());
  return joined;
}

void draw_limited_joints(Physics& physics, RandomStream& random) {
  const mjModel& model = physics.model();
  for (ptrdiff_t joint = 0; joint < model.njnt; ++joint) {
    if (!model.jnt_limited[joint]) continue;
    physics.data().qpos[model.jnt_qposadr[joint]] =
        random.uniform(model.jnt_range[2 * joint], model.jnt_range[2 * joint + 1]);
  }
}

void scramble(Physics& physics, RandomStream& random) {
  draw_limited_joints(physics, random);
  const mjModel& model = physics.model();
  for (int joint = 0; joint < model.njnt; ++joint) {
    if (model.jnt_limited[joint] || model.jnt_type[joint] != mjJNT_HINGE) continue;
    physics.data().qpos[model.jnt_qposadr[joint]] = random.uniform(-pi, pi);
  }
}

bool in_contact(Physics& physics) {
  physics.refresh();
  return physics.data().ncon > 0;
}

namespace walker {

double height(const Physics& physics) { return position(physics, physics.data().xpos, mjOBJ_BODY, "torso")[2]; }

Values observe(const Physics& physics) {
  Values orientations;
  for (ptrdiff_t body = 1; body < physics.model().nbody; ++body) {
    orientations.push_back(physics.data().xmat[9 * body + kXX]);
    orientations.push_back(physics.data().xmat[9 * body + kXZ]);
  }
  return join({orientations, {height(physics)}, velocities(physics)});
}

double posture(const Physics& physics, double full_height) {
  return (3 * bell(std::max(0.0, full_height - height(physics)) / (full_height / 2)) + upright(physics, "torso")) / 4;
}

double stand(const Physics& physics) { return posture(physics, 1.2); }

auto move(double speed, double full_height = 1.2) {
  return [=](const Physics& physics) {
    return posture(physics, full_height) * (1 + 5 * clip(forward_speed(physics) / speed)) / 6;
  };
}

Domain domain() { return {.file = "suite/walker.xml", .substeps = 10, .observe = observe}; }

}  // namespace walker

// The walker with a head and arms.
namespace stickman {

constexpr double kFullHeight = 1.15;

// Unlike the walker, it loses five sixths of the reward while it drifts backwards.
double stand(const Physics& physics) {
  return walker::posture(physics, kFullHeight) * (forward_speed(physics) >= 0 ? 1 : 1.0 / 6);
}

auto move(double speed) { return walker::move(speed, kFullHeight); }

Domain domain() { return {.file = "envs/suite/stickman.xml", .substeps = 10, .observe = walker::observe}; }

}  // namespace stickman

namespace cheetah {

Values observe(const Physics& physics) { return join({positions(physics, 1), velocities(physics)}); }

double run(const Physics& physics) { return clip(forward_speed(physics) / 10); }

Domain domain() { return {.file = "suite/cheetah.xml", .settling_steps = 200, .observe = observe}; }

}  // namespace cheetah

namespace hopper {

Values observe(const Physics& physics) {
  return join(
      {positions(physics, 1), velocities(physics), {touch(physics, "touch_toe"), touch(physics, "touch_heel")}});
}

double standing(const Physics& physics) {
  auto height_of = [&](const char* body) { return position(physics, physics.data().xipos, mjOBJ_BODY, body)[2]; };
  const double height = height_of("torso") - height_of("foot");
  return height >= 0.6 && height <= 2 ? 1 : 0;
}

double stand(const Physics& physics) { return standing(physics) * small_control(physics); }
double hop(const Physics& physics) { return standing(physics) * clip(forward_speed(physics) / 2); }

Domain domain() { return {.file = "suite/hopper.xml", .substeps = 4, .observe = observe}; }

}  // namespace hopper

namespace quadruped {

// The file also serves the fetch and escape tasks, whose props must go.
void strip(mjSpec& spec, double floor_half_size) {
  auto remove = [&](mjtObj type, const char* name) { mjs_delete(&spec, mjs_findElement(&spec, type, name)); };
  for (const char* geom : {"wall_px", "wall_py", "wall_nx", "wall_ny", "terrain"}) remove(mjOBJ_GEOM, geom);
  remove(mjOBJ_BODY, "ball");
  remove(mjOBJ_SITE, "target");
  for (mjsElement* next = mjs_firstElement(&spec, mjOBJ_SENSOR); next != nullptr;) {
    mjsElement* sensor = next;
    next = mjs_nextElement(&spec, sensor);
    if (mjs_asSensor(sensor)->type == mjSENS_RANGEFINDER) mjs_delete(&spec, sensor);
  }
  std::fill_n(mjs_asGeom(mjs_findElement(&spec, mjOBJ_GEOM, "floor"))->size, 2, floor_half_size);
}

// Any orientation, just clear of the floor.
void randomize(Physics& physics, RandomStream& random) {
  double* root = &physics.joint_position("root");  // x, y, z, quaternion
  std::fill_n(root, 3, 0.0);
  std::generate_n(root + 3, 4, [&] { return random.normal(); });
  mju_normalize4(root + 3);
  while (in_contact(physics)) root[2] += 0.01;
}

Values observe(const Physics& physics) {
  const double* toes = physics.sensor("force_toe_front_left");  // Four forces, then four torques.
  Values loads(24);
  std::transform(toes, toes + loads.size(), loads.begin(), [](double load) { return std::asinh(load); });
  return join({positions(physics, 7),
               velocities(physics, 6),
               Values(physics.data().act, physics.data().act + physics.model().na),
               vector_sensor(physics, "velocimeter"),
               {rotation(physics, "torso", kZZ)},
               vector_sensor(physics, "imu_accel"),
               vector_sensor(physics, "imu_gyro"),
               loads});
}

double stand(const Physics& physics) { return clip(upright(physics, "torso")); }

auto move(double speed) {
  return [speed](const Physics& physics) {
    return stand(physics) * clip((1 + physics.sensor("velocimeter")[0] / speed) / 2);
  };
}

Domain domain(double floor_half_size) {
  return {.file = "suite/quadruped.xml",
          .substeps = 4,
          .camera = 2,
          .edit = [floor_half_size](mjSpec& spec) { strip(spec, floor_half_size); },
          .observe = observe};
}

}  // namespace quadruped

namespace cartpole {

void nudge(Physics& physics, RandomStream& random) {
  std::generate_n(physics.data().qvel, physics.model().nv, [&] { return 0.01 * random.normal(); });
}

void start_up(Physics& physics, RandomStream& random) {
  physics.joint_position("slider") = random.uniform(-0.1, 0.1);
  physics.joint_position("hinge_1") = random.uniform(-0.034, 0.034);
  nudge(physics, random);
}

void start_down(Physics& physics, RandomStream& random) {
  physics.joint_position("slider") = 0.01 * random.normal();
  physics.joint_position("hinge_1") = pi + 0.01 * random.normal();
  nudge(physics, random);
}

Values observe(const Physics& physics) {
  return join({{physics.data().qpos[0], rotation(physics, "pole_1", kZZ), rotation(physics, "pole_1", kXZ)},
               velocities(physics)});
}

double balance(const Physics& physics) {
  const double centred = (1 + bell(physics.data().qpos[0] / 2)) / 2;
  const double slow = (1 + bell(physics.data().qvel[1] / 5)) / 2;
  return upright(physics, "pole_1") * centred * small_control(physics) * slow;
}

Domain domain() { return {.file = "suite/cartpole.xml", .observe = observe}; }

}  // namespace cartpole

namespace cup {

void randomize(Physics& physics, RandomStream& random) {
  do {
    physics.joint_position("ball_x") = random.uniform(-0.2, 0.2);
    physics.joint_position("ball_z") = random.uniform(0.2, 0.5);
  } while (in_contact(physics));
}

Values observe(const Physics& physics) { return join({positions(physics), velocities(physics)}); }

double caught(const Physics& physics) {
  constexpr double kSlack = 0.025;  // The cup's half-width less the ball's radius.
  const double* ball = position(physics, physics.data().xpos, mjOBJ_BODY, "ball");
  const double* target = position(physics, physics.data().site_xpos, mjOBJ_SITE, "target");
  return std::abs(ball[0] - target[0]) < kSlack && std::abs(ball[2] - target[2]) < kSlack ? 1 : 0;
}

Domain domain() { return {.file = "suite/ball_in_cup.xml", .substeps = 10, .observe = observe}; }

}  // namespace cup

namespace finger {

// The spinner turns more freely than in the file, and the marks of the turn tasks are hidden.
void edit(mjSpec& spec) {
  mjs_asJoint(mjs_findElement(&spec, mjOBJ_JOINT, "hinge"))->damping[0] = 0.03;
  for (const char* site : {"target", "tip"}) mjs_asSite(mjs_findElement(&spec, mjOBJ_SITE, site))->rgba[3] = 0;
}

void randomize(Physics& physics, RandomStream& random) {
  do {
    scramble(physics, random);
  } while (in_contact(physics));
}

Values observe(const Physics& physics) {
  const double* angles = physics.data().qpos;
  const double* tip = physics.sensor("tip");
  const double* axle = physics.sensor("spinner");
  return join({{angles[0], angles[1], tip[0] - axle[0], tip[2] - axle[2]},
               velocities(physics),
               {touch(physics, "touchtop"), touch(physics, "touchbottom")}});
}

double spin(const Physics& physics) { return *physics.sensor("hinge_velocity") <= -15 ? 1 : 0; }

Domain domain() { return {.file = "suite/finger.xml", .substeps = 2, .edit = edit, .observe = observe}; }

}  // namespace finger

namespace reacher {

void randomize(Physics& physics, RandomStream& random) {
  scramble(physics, random);
  const double angle = random.uniform(0, 2 * pi);
  const double radius = random.uniform(0.05, 0.2);
  const auto target = physics.geom_positions().subspan(size_t{3} * physics.id(mjOBJ_GEOM, "target"));
  target[0] = radius * std::sin(angle);
  target[1] = radius * std::cos(angle);
}

Values finger_to_target(const Physics& physics) {
  const double* target = position(physics, physics.data().geom_xpos, mjOBJ_GEOM, "target");
  const double* finger = position(physics, physics.data().geom_xpos, mjOBJ_GEOM, "finger");
  return {target[0] - finger[0], target[1] - finger[1]};
}

Values observe(const Physics& physics) {
  return join({positions(physics), finger_to_target(physics), velocities(physics)});
}

double reached(const Physics& physics) {
  constexpr double kRadii = 0.06;  // The target's and the finger's.
  const Values offset = finger_to_target(physics);
  return std::hypot(offset[0], offset[1]) <= kRadii ? 1 : 0;
}

Domain domain() { return {.file = "suite/reacher.xml", .observe = observe}; }

}  // namespace reacher

namespace pendulum {

Values observe(const Physics& physics) {
  return join({{rotation(physics, "pole", kZZ), rotation(physics, "pole", kXZ)}, velocities(physics)});
}

double up(const Physics& physics) { return rotation(physics, "pole", kZZ) >= std::cos(8 * pi / 180) ? 1 : 0; }

Domain domain() { return {.file = "suite/pendulum.xml", .observe = observe}; }

}  // namespace pendulum

}  // namespace

const std::vector<Task>& suite_tasks() {
  static const std::vector<Task> tasks = {
      {"walker_stand", "A planar biped stands up and stays upright", walker::domain(), scramble, walker::stand},
      {"walker_walk", "A planar biped walks upright at 1 m/s", walker::domain(), scramble, walker::move(1)},
      {"walker_run", "A planar biped runs upright at 8 m/s", walker::domain(), scramble, walker::move(8)},
      {"cheetah_run", "A planar cat runs at 10 m/s", cheetah::domain(), draw_limited_joints, cheetah::run},
      {"hopper_stand", "A single leg stands up with little effort", hopper::domain(), scramble, hopper::stand},
      {"hopper_hop", "A single leg hops forward at 2 m/s", hopper::domain(), scramble, hopper::hop},
      {"quadruped_walk", "A four-legged robot rights itself and walks at 0.5 m/s", quadruped::domain(10),
       quadruped::randomize, quadruped::move(0.5)},
      {"quadruped_run", "A four-legged robot rights itself and runs at 5 m/s", quadruped::domain(100),
       quadruped::randomize, quadruped::move(5)},
      {"cartpole_balance", "A cart keeps a pole upright", cartpole::domain(), cartpole::start_up, cartpole::balance},
      {"cartpole_swingup", "A cart swings a hanging pole up and keeps it there", cartpole::domain(),
       cartpole::start_down, cartpole::balance},
      {"cup_catch", "A cup catches a ball tied to it (sparse reward)", cup::domain(), cup::randomize, cup::caught},
      {"finger_spin", "A two-link finger keeps a spinner turning (sparse reward)", finger::domain(), finger::randomize,
       finger::spin},
      {"reacher_easy", "A two-link arm touches a large target (sparse reward)", reacher::domain(), reacher::randomize,
       reacher::reached},
      {"pendulum_swingup", "A weak motor swings a pendulum upright (sparse reward)", pendulum::domain(), scramble,
       pendulum::up},
  };
  return tasks;
}

std::vector<Task> genrl_tasks() {
  return {
      {"stickman_stand", "A planar figure with arms stands up", stickman::domain(), scramble, stickman::stand},
      {"stickman_walk", "A planar figure with arms walks at 1 m/s", stickman::domain(), scramble, stickman::move(1)},
      {"stickman_run", "A planar figure with arms runs at 8 m/s", stickman::domain(), scramble, stickman::move(8)},
      {"quadruped_stand", "A four-legged robot rights itself", quadruped::domain(10), quadruped::randomize,
       quadruped::stand},
  };
}

}  // namespace bricks
