#include "envs/render/scene.h"

#include <fmt/core.h>

#include <algorithm>
#include <numbers>
#include <span>

#include "tensor/error.h"

namespace bricks::render {
namespace {

constexpr float kDegree = std::numbers::pi_v<float> / 180;
constexpr int kShownGroups = 3;
constexpr float kMostLightingCells = 198;  // Along one side of a plane, as in MuJoCo's own renderer.

Vector vector(const float* values) { return {values[0], values[1], values[2]}; }

Camera read_camera(const mjvGLCamera& source, int size) {
  const Vector forward = vector(source.forward);
  const float half_height = source.frustum_top / source.frustum_near;
  const Vector up = vector(source.up) * half_height;
  const Vector right = cross(forward, up);
  const float pixel = 2 / static_cast<float>(size);
  return {.eye = vector(source.pos),
          .corner = forward + up - right,
          .right = right * pixel,
          .down = up * -pixel,
          .near = source.frustum_near,
          .far = source.frustum_far};
}

Light read_light(const mjvLight& source, float shadow_scale) {
  const Vector along = normalized(vector(source.dir));
  const Vector across = normalized(cross(along, std::abs(along.x) < 0.9F ? Vector{1, 0, 0} : Vector{0, 1, 0}));
  return {.is_spot = source.type == mjLIGHT_SPOT,
          .position = vector(source.pos),
          .axes = {across, cross(along, across), along},
          .ambient = vector(source.ambient),
          .diffuse = vector(source.diffuse),
          .specular = vector(source.specular),
          .attenuation = vector(source.attenuation),
          .cutoff_cosine = std::cos(source.cutoff * kDegree),
          .exponent = static_cast<int>(std::lround(source.exponent)),
          .shadow_slope = std::tan(source.cutoff * shadow_scale * kDegree)};
}

float bounding_radius(const Solid& solid) {
  const Vector& size = solid.size;
  switch (solid.type) {
    case mjGEOM_PLANE: return length({size.x, size.y, 0});
    case mjGEOM_SPHERE:
    case mjGEOM_ELLIPSOID: return std::max({size.x, size.y, size.z});
    case mjGEOM_CAPSULE: return size.x + size.z;
    case mjGEOM_CYLINDER: return length({size.x, 0, size.z});
    case mjGEOM_BOX: return length(size);
    case mjGEOM_MESH:
    case mjGEOM_SDF:  // The compiler has given it a mesh.
    case mjGEOM_HFIELD: return solid.mesh->bound();
    default:
      throw Error(fmt::format("The renderer cannot draw a geom of MuJoCo's type {}.", static_cast<int>(solid.type)));
  }
}

Solid read_solid(const mjvGeom& source, const mjModel& model, const Resources& resources, float far) {
  const float* m = source.mat;
  Solid solid{.type = static_cast<mjtGeom>(source.type),
              .label = source.objtype == mjOBJ_GEOM ? source.objid : kSiteOrTendon,
              .centre = vector(source.pos),
              .axes = {{m[0], m[3], m[6]}, {m[1], m[4], m[7]}, {m[2], m[5], m[8]}},
              .size = vector(source.size),
              .material = {.color = vector(source.rgba),
                           .emission = source.emission,
                           .specular = source.specular,
                           .shininess = static_cast<int>(std::lround(128 * source.shininess)),
                           .reflectance = source.reflectance,
                           .texture_scale = {}}};
  Vector& size = solid.size;
  if (solid.type == mjGEOM_PLANE) {
    if (size.x <= 0) size.x = far;  // Zero stands for endless.
    if (size.y <= 0) size.y = far;
    solid.cell = {2 * std::max(size.z, size.x / kMostLightingCells), 2 * std::max(size.z, size.y / kMostLightingCells),
                  0};
  } else if (solid.type == mjGEOM_HFIELD) {
    solid.mesh = &resources.height_fields.at(model.geom_dataid[source.objid]);
  } else if (solid.type == mjGEOM_MESH || solid.type == mjGEOM_SDF) {
    solid.mesh = &resources.meshes.at(model.geom_dataid[source.objid]);
  }
  if (solid.type == mjGEOM_PLANE || solid.type == mjGEOM_HFIELD) {
    const Vector repeats{source.texrepeat[0] / 2, source.texrepeat[1] / 2, 0};
    solid.material.texture = resources.textures.find(source.texid);
    solid.material.texture_scale = source.texuniform != 0 ? repeats : repeats * reciprocal(Vector{size.x, size.y, 1});
  }
  solid.bound = bounding_radius(solid);
  return solid;
}

// MuJoCo shows groups 0 to 2, and models keep their collision shapes in the others. A moving part that has only those
// is drawn with them.
std::vector<bool> drawn_geoms(const mjModel& model) {
  auto part_of = [&](int geom) { return model.body_weldid[model.geom_bodyid[geom]]; };
  auto is_shown = [&](int geom) { return model.geom_group[geom] < kShownGroups; };
  std::vector<bool> has_shown(model.nbody), drawn(model.ngeom);
  for (int geom = 0; geom < model.ngeom; ++geom) {
    if (is_shown(geom) || !can_move(model, geom)) has_shown[part_of(geom)] = true;
  }
  for (int geom = 0; geom < model.ngeom; ++geom) drawn[geom] = is_shown(geom) || !has_shown[part_of(geom)];
  return drawn;
}

// All that is drawn is opaque, so glass walls and faint markers are left out: they would hide the bodies.
bool is_drawn(const mjvGeom& geom, const mjModel& model, const Resources& resources) {
  const bool is_geom = geom.objtype == mjOBJ_GEOM;
  if (is_geom && !resources.is_drawn[geom.objid]) return false;
  return is_geom && can_move(model, geom.objid) ? geom.rgba[3] > 0 : geom.rgba[3] >= 0.5F;
}

}  // namespace

Resources::Resources(const mjModel& model) : textures(model), is_drawn(drawn_geoms(model)) {
  for (int geom = 0; geom < model.ngeom; ++geom) {
    const int id = model.geom_dataid[geom];
    if (id < 0 || !is_drawn[geom]) continue;
    const bool is_field = model.geom_type[geom] == mjGEOM_HFIELD;
    std::map<int, Mesh>& made = is_field ? height_fields : meshes;
    if (!made.contains(id))
      made.emplace(id, is_field ? Mesh::from_height_field(model, id) : Mesh::from_mesh(model, id));
  }
}

Camera Camera::mirrored(const Solid& plane) const {
  auto flip = [&](const Vector& v) { return v - plane.axes.z * (2 * dot(v, plane.axes.z)); };
  return {plane.centre + flip(eye - plane.centre), flip(corner), flip(right), flip(down), near, far};
}

SceneReader::SceneReader(const mjModel& model, const Resources& resources, int camera) : resources_(resources) {
  mjv_defaultOption(&options_);
  std::ranges::fill(options_.geomgroup, 1);
  options_.flags[mjVIS_RANGEFINDER] = 0;
  options_.flags[mjVIS_SKIN] = 0;  // The geoms under a skin stand in for it.
  mjv_defaultCamera(&camera_);
  camera_.type = mjCAMERA_FIXED;
  camera_.fixedcamid = camera;
  mjv_defaultScene(&source_);
  const auto tendon_pieces = model.nwrap * model.vis.quality.numslices;  // A slack tendon is drawn as a curve.
  mjv_makeScene(&model, &source_, static_cast<int>(model.ngeom + model.nsite + tendon_pieces + 1));
}

SceneReader::~SceneReader() { mjv_freeScene(&source_); }

const Scene& SceneReader::read(const mjModel& model, mjData& data, int image_size) {
  if (model.nflex > 0) {
    const char* name = mj_id2name(&model, mjOBJ_FLEX, 0);
    throw InputError(
        fmt::format("The renderer cannot draw the flex {:?}; build it of geoms, or give --observation state.",
                    std::string(name != nullptr ? name : "")));
  }
  mjv_updateScene(&model, &data, &options_, nullptr, &camera_, mjCAT_ALL, &source_);
  scene_.camera = read_camera(mjv_averageCamera(&source_.camera[0], &source_.camera[1]), image_size);
  if (camera_.fixedcamid == mj_name2id(&model, mjOBJ_CAMERA, kAutomaticCamera)) scene_.camera.near = 0;

  scene_.solids.clear();
  scene_.mirror.reset();
  for (const mjvGeom& geom : std::span(source_.geoms, source_.ngeom)) {
    if (!is_drawn(geom, model, resources_)) continue;
    if (!scene_.mirror && geom.type == mjGEOM_PLANE && geom.reflectance > 0) scene_.mirror = scene_.solids.size();
    scene_.solids.push_back(read_solid(geom, model, resources_, scene_.camera.far));
  }

  scene_.lights.clear();
  scene_.shadowless_lights = 0;
  for (const mjvLight& light : std::span(source_.lights, source_.nlight)) {
    const auto place = light.castshadow != 0 ? scene_.lights.end() : scene_.lights.begin();
    scene_.lights.insert(place, read_light(light, model.vis.map.shadowscale));
    if (light.castshadow == 0) ++scene_.shadowless_lights;
  }
  return scene_;
}

}  // namespace bricks::render
