#pragma once

#include <array>
#include <vector>

#include "envs/render/intersections.h"

namespace bricks::render {

// The pixels that are traced together, one in each lane.
struct Tile {
  static constexpr int kWidth = 4, kHeight = kLanes / kWidth;

  int left = 0, top = 0;

  // Rays through the same spot of every pixel; (0, 0) is a pixel's top left corner.
  Rays rays(const Camera& camera, float x = 0.5F, float y = 0.5F) const {
    const Ints lanes = lane_indices();
    return {splat(camera.eye),
            camera.direction(to_floats(left + lanes % kWidth) + x, to_floats(top + lanes / kWidth) + y)};
  }
};

// Finds what the pixels of a scene show. Like OpenGL's multisampling, it tests visibility at four spots in a pixel and
// shades each solid that it finds there once.
class Tracer {
 public:
  explicit Tracer(const Scene& scene) : scene_(scene) {}

  Colors colors(const Tile& tile, const Colors& sky);

  // Of the solids at the pixels' centres, or kSky.
  Ints labels(const Tile& tile);

 private:
  static constexpr int kSamples = 4;
  static constexpr int kNothing = -1;

  struct Hits {
    Ints solid;  // Its index, or kNothing.
    Floats depth;
    Ints triangle = {};
  };
  using Samples = std::array<Hits, kSamples>;
  using Depths = std::array<Floats, kSamples>;

  void find_candidates(const Camera& camera, const Tile& tile);
  Hits first_hits(const Rays& rays, Floats near) const;
  Samples sample(const Camera& camera, const Tile& tile, const Depths& near) const;
  template <class Shade>
  Colors resolve(const Camera& camera, const Tile& tile, const Samples& samples, Shade shade) const;
  Colors reflections(const Tile& tile, const Samples& direct, int mirror);

  const Scene& scene_;
  std::vector<int> candidates_;  // The solids that the current tile may show.
};

}  // namespace bricks::render
