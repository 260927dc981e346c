#pragma once

#include "envs/render/scene.h"

namespace bricks::render {

// A quick test that never rules out a hit, for rays whose directions have length 1. It also holds for all rays from
// the same origin that stray from these by at most `spread` per unit of distance.
inline Mask may_hit(const Solid& solid, const Rays& rays, float spread) {
  const Vectors offset = solid.centre - rays.origin;
  const Floats along = dot(offset, rays.direction);
  const Vectors aside = offset - rays.direction * along;
  const Floats reach = solid.bound + spread * (abs(along) + solid.bound);
  return dot(aside, aside) <= reach * reach;
}

// For solids other than meshes: the distance at which each line enters, which may be negative, or kMiss. Planes have
// only a front side.
Floats entry_distance(const Solid& solid, const Rays& rays);

Hit first_mesh_hit(const Solid& solid, const Rays& rays, Floats near, Floats far);

// Where each ray first enters any kind of solid between two distances.
inline Hit first_hit(const Solid& solid, const Rays& rays, Floats near, Floats far) {
  if (solid.mesh != nullptr) return first_mesh_hit(solid, rays, near, far);
  const Floats distance = entry_distance(solid, rays);
  const Mask is_between = (distance > near) & (distance < far);
  return {is_between ? distance : kMiss};
}

// The entry distance of a plane continued past its edges.
Floats unbounded_distance(const Solid& plane, const Rays& rays);

// Unit vectors out of the solid, at points on its surface.
Vectors normals(const Solid& solid, const Vectors& points, Ints triangles);

}  // namespace bricks::render
