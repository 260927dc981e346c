#include "envs/model/camera.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <mutex>
#include <numbers>
#include <optional>
#include <vector>

#include "envs/model/names.h"
#include "envs/render/renderer.h"

namespace bricks {
namespace {

using render::kAutomaticCamera;
using Point = std::array<double, 3>;

constexpr double kMargin = 1.1;
constexpr double kFieldOfView = 45;               // Degrees.
constexpr Point kTowardsCamera = {0.4, -1, 0.5};  // Oblique, so that no motion along an axis is hidden.

bool travels(const mjModel& model, int joint) {
  return model.jnt_type[joint] == mjJNT_FREE || (model.jnt_type[joint] == mjJNT_SLIDE && !model.jnt_limited[joint]);
}

// The robot's last joint that can travel, or else its first.
int root_joint(const mjModel& model) {
  std::vector<std::vector<int>> trees(model.ntree);
  for (int joint = 0; joint < model.njnt; ++joint) trees[model.body_treeid[model.jnt_bodyid[joint]]].push_back(joint);
  const auto& robot = *std::ranges::max_element(trees, {}, &std::vector<int>::size);
  const auto found = std::find_if(robot.rbegin(), robot.rend(), [&](int joint) { return travels(model, joint); });
  return found == robot.rend() ? robot.front() : *found;
}

// How far from `centre` a geom gets when the joints from it up to `root` are stretched out. Nothing if it does not hang
// from that joint.
std::optional<double> reach(const mjModel& model, const mjData& data, ptrdiff_t geom, int root, const double* centre) {
  const double* point = data.geom_xpos + 3 * geom;
  double length = model.geom_rbound[geom];
  for (int body = model.geom_bodyid[geom]; body != 0; body = model.body_parentid[body]) {
    for (ptrdiff_t count = model.body_jntnum[body]; count > 0; --count) {
      const ptrdiff_t joint = model.body_jntadr[body] + count - 1;
      if (model.jnt_type[joint] != mjJNT_SLIDE) {
        length += mju_dist3(point, data.xanchor + 3 * joint);
        point = data.xanchor + 3 * joint;
      } else if (model.jnt_limited[joint]) {
        const double rest = model.qpos0[model.jnt_qposadr[joint]];
        length += std::max(model.jnt_range[2 * joint + 1] - rest, rest - model.jnt_range[2 * joint]);
      }
    }
    if (body == model.jnt_bodyid[root]) return length + mju_dist3(point, centre);
  }
  return std::nullopt;
}

// Not so a camera that rides on the robot, follows something else, or stays behind when the robot travels.
bool watches_robot(const mjModel& model, int camera) {
  const int root = root_joint(model), carrier = model.cam_bodyid[camera];
  auto is_robot = [&](int body) {
    return body >= 0 && model.body_rootid[body] == model.body_rootid[model.jnt_bodyid[root]];
  };
  switch (model.cam_mode[camera]) {
    case mjCAMLIGHT_FIXED: return model.body_treeid[carrier] < 0 && !travels(model, root);
    case mjCAMLIGHT_TRACK:
    case mjCAMLIGHT_TRACKCOM: return is_robot(carrier);
    default: return is_robot(model.cam_targetbodyid[camera]);
  }
}

// Not so a camera that looks elsewhere, or stands behind a wall.
bool shows_robot(const Assets& assets, int camera) {
  const mjModel& model = *assets.model;
  Physics physics(assets.model);
  mj_resetDataKeyframe(&model, &physics.data(), 0);  // Or to the file's pose, if there is no keyframe.
  physics.refresh();
  const Array geoms = render::Renderer(model, assets.resources, camera, 64).segmentation(model, physics.data());
  const int robot = model.body_treeid[model.jnt_bodyid[root_joint(model)]];
  return std::ranges::any_of(
      geoms.as<int32_t>(), [&](int geom) { return geom >= 0 && model.body_treeid[model.geom_bodyid[geom]] == robot; });
}

mjsBody* body_of_id(mjSpec& spec, int id) {
  mjsElement* body = mjs_firstElement(&spec, mjOBJ_BODY);
  while (mjs_getId(body) != id) body = mjs_nextElement(&spec, body);
  return mjs_asBody(body);
}

}  // namespace

void add_automatic_camera(mjSpec& spec, const mjModel& model) {
  if (mj_name2id(&model, mjOBJ_CAMERA, kAutomaticCamera) >= 0) return;
  const std::unique_ptr<mjData, decltype(&mj_deleteData)> data(mj_makeData(&model), mj_deleteData);
  mj_kinematics(&model, data.get());

  const int root = root_joint(model);
  const bool follows = travels(model, root);
  const ptrdiff_t carrier = follows ? model.jnt_bodyid[root] : 0;
  const double* centre = follows ? data->xpos + 3 * carrier : data->xanchor + ptrdiff_t{3} * root;
  double radius = 0;
  for (ptrdiff_t geom = 0; geom < model.ngeom; ++geom) {
    // A camera that stays put also shows where the other moving bodies start.
    const bool is_prop = !follows && render::can_move(model, static_cast<int>(geom));
    const double at_rest = mju_dist3(data->geom_xpos + 3 * geom, centre) + model.geom_rbound[geom];
    radius = std::max(radius, reach(model, *data, geom, root, centre).value_or(is_prop ? at_rest : 0));
  }

  Point backward = kTowardsCamera, right = {-backward[1], backward[0], 0}, up{}, offset{};
  mju_normalize3(backward.data());
  mju_cross(up.data(), backward.data(), right.data());
  mju_sub3(offset.data(), centre, data->xpos + 3 * carrier);
  mju_addToScl3(offset.data(), backward.data(), kMargin * radius / std::sin(kFieldOfView * std::numbers::pi / 360));

  mjsCamera& camera = *mjs_addCamera(body_of_id(spec, static_cast<int>(carrier)), nullptr);
  mjs_setName(camera.element, kAutomaticCamera);
  camera.mode = follows ? mjCAMLIGHT_TRACK : mjCAMLIGHT_FIXED;
  camera.proj = mjPROJ_PERSPECTIVE;
  camera.fovy = kFieldOfView;
  camera.alt.type = mjORIENTATION_XYAXES;
  const double* axes = data->xmat + 9 * carrier;
  mju_mulMatTVec3(camera.pos, axes, offset.data());
  mju_mulMatTVec3(camera.alt.xyaxes, axes, right.data());
  mju_mulMatTVec3(camera.alt.xyaxes + 3, axes, up.data());
}

int named_camera(const mjModel& model, const std::string& name) {
  const int camera = expect_named(model, mjOBJ_CAMERA, name, "--model.camera NAME");
  if (model.cam_projection[camera] != mjPROJ_PERSPECTIVE) {
    throw InputError("The model's camera is orthographic, which the renderer cannot draw; give --model.camera auto.");
  }
  return camera;
}

int default_camera(const Assets& assets) {
  const mjModel& model = *assets.model;
  const int automatic = named_camera(model, kAutomaticCamera);
  std::vector<int> cameras;
  for (int camera = 0; camera < model.ncam; ++camera) {
    const bool is_drawable = model.cam_projection[camera] == mjPROJ_PERSPECTIVE;
    if (camera != automatic && is_drawable && watches_robot(model, camera)) cameras.push_back(camera);
  }
  cameras.push_back(automatic);
  for (const int camera : cameras) {
    if (shows_robot(assets, camera)) return camera;
  }
  static std::once_flag said;  // It is no error, since the robot may start inside a marker and then leave it.
  std::call_once(said, [] {
    fmt::print(stderr, "No camera shows the robot at the start. If it stays hidden, add a <camera> that does.\n");
  });
  return cameras.front();
}

}  // namespace bricks
