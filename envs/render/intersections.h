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

// Where each ray first enters the solid between two distances.
Hit first_hit(const Solid& solid, const Rays& rays, Floats near, Floats far);

// For solids other than meshes: the distance at which each line enters, which may be negative, or kMiss. Planes have
// only a front side.
Floats entry_distance(const Solid& solid, const Rays& rays);

// The same for a plane continued past its edges.
Floats unbounded_distance(const Solid& plane, const Rays& rays);

// Unit vectors out of the solid, at points on its surface.
Vectors normals(const Solid& solid, const Vectors& points, Ints triangles);

}  // namespace bricks::render
