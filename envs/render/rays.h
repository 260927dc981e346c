#pragma once

#include <limits>

#include "envs/render/vector.h"

namespace bricks::render {

inline constexpr float kMiss = std::numeric_limits<float>::infinity();

// The points origin + distance * direction. Directions need not have length 1.
struct Rays {
  Vectors origin, direction;

  Vectors at(Floats distance) const { return origin + direction * distance; }
};

struct Hit {
  Floats distance;     // Or kMiss.
  Ints triangle = {};  // Of a mesh.
};

}  // namespace bricks::render
