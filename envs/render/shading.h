#pragma once

#include "envs/render/scene.h"

namespace bricks::render {

// Points on one solid, seen from a camera.
struct Patch {
  const Solid& solid;
  const Camera& camera;
  Vectors points, normals;
  Mask wanted;  // The other lanes may hold anything, and so may their results.
};

// The colours that MuJoCo's OpenGL renderer gives to a patch in direct view, and to one seen in the scene's mirror.
Colors shade(const Scene& scene, const Patch& patch);
Colors shade_reflection(const Scene& scene, const Patch& patch, float reflectance);

// The sky behind the given pixels.
Colors shade_sky(const Texture& sky, const Camera& camera, const Vectors& directions);

}  // namespace bricks::render
