#pragma once

#include <span>
#include <vector>

#include "envs/render/scene.h"
#include "tensor/array.h"

namespace bricks::render {

// Draws square pictures of a MuJoCo simulation by ray casting. Each call takes a state whose positions are up to date.
class Renderer {
 public:
  // The resources must outlive the renderer.
  Renderer(const mjModel& model, const Resources& resources, int camera, int size);

  // u8 [size, size, 3], top row first.
  Array frame(const mjModel& model, mjData& data);

  // i32 [size, size]: the geom id at each pixel's centre, or kSky, or kSiteOrTendon.
  Array segmentation(const mjModel& model, mjData& data);

  // u8 [size, size]: 1 where most of the pixel shows a body that can move, other than those `excluded`.
  Array body_mask(const mjModel& model, mjData& data, std::span<const int> excluded = {});

 private:
  void update_sky(const Camera& camera);

  const Resources& resources_;
  int size_;
  int factor_;  // Small frames are drawn this many times larger and averaged down.
  SceneReader reader_;
  std::vector<Colors> sky_;  // By tile. It changes only when the camera turns.
  Camera sky_camera_;
};

}  // namespace bricks::render
