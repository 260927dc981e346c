#pragma once

#include <mujoco/mujoco.h>

#include <map>
#include <optional>
#include <vector>

#include "envs/render/mesh.h"
#include "envs/render/textures.h"

namespace bricks::render {

// Segmentation labels other than geom ids.
inline constexpr int kSky = -1;
inline constexpr int kSiteOrTendon = -2;

// The camera of this name has no near plane. MuJoCo's recedes as the scene grows, and on a wide terrain it would cut
// away the robot that this camera stands close to.
inline constexpr const char* kAutomaticCamera = "auto";

// Whether a joint carries the geom. Not so a mocap body's, since nothing here moves those.
inline bool can_move(const mjModel& model, int geom) { return model.body_treeid[model.geom_bodyid[geom]] >= 0; }

// What is drawn of a model. It never changes, so any number of renderers and threads can share it.
struct Resources {
  explicit Resources(const mjModel& model);

  Textures textures;
  std::map<int, Mesh> meshes, height_fields;  // Those in use, by id.
  std::vector<bool> is_drawn;                 // By geom.
};

struct Material {
  Color color;
  float emission = 0, specular = 0;
  int shininess = 0;  // The exponent of highlights.
  float reflectance = 0;
  const Texture* texture = nullptr;  // Planes and height fields only.
  Vector texture_scale;              // Texture coordinates per metre, along x and y.
};

struct Solid {
  mjtGeom type = mjGEOM_SPHERE;
  int label = kSiteOrTendon;
  Vector centre;
  Axes axes;
  Vector size;      // Half-sizes. Capsule and cylinder: radius, radius, half-length.
  float bound = 0;  // The radius of a sphere around it.
  Material material;
  Vector cell = {};            // Planes only: the spacing, along x and y, of the grid on which they are lit.
  const Mesh* mesh = nullptr;  // Meshes and height fields.
};

struct Light {
  bool is_spot = false;  // Otherwise directional.
  Vector position;
  Axes axes;  // It shines along z.
  Color ambient, diffuse, specular;
  // Spots only.
  Vector attenuation;  // Constant, linear and quadratic.
  float cutoff_cosine = 0;
  int exponent = 0;
  float shadow_slope = 0;  // Shadows fall inside a square pyramid of this half-width per unit depth.
};

// A pinhole camera. Directions have depth 1, so that the distance along a ray is the depth.
struct Camera {
  Vector eye;
  Vector corner;       // The direction through the image's top left corner.
  Vector right, down;  // Its change per pixel.
  float near = 0, far = 0;

  Vectors direction(Floats column, Floats row) const { return corner + right * column + down * row; }
  Camera mirrored(const Solid& plane) const;
};

// What one frame shows.
struct Scene {
  Camera camera;
  std::vector<Solid> solids;
  std::optional<int> mirror;  // The solid that reflects, if any.
  std::vector<Light> lights;  // Those that cast no shadows come first.
  size_t shadowless_lights = 0;
};

// Turns simulation states into scenes, through MuJoCo's abstract visualiser.
class SceneReader {
 public:
  // The resources must outlive the reader.
  SceneReader(const mjModel& model, const Resources& resources, int camera);
  ~SceneReader();
  SceneReader(const SceneReader&) = delete;
  SceneReader& operator=(const SceneReader&) = delete;

  // The result is valid until the next call. Throws InputError on a flex, which cannot be drawn.
  const Scene& read(const mjModel& model, mjData& data, int image_size);

 private:
  const Resources& resources_;
  mjvOption options_{};
  mjvCamera camera_{};
  mjvScene source_{};
  Scene scene_;
};

}  // namespace bricks::render
