#include "envs/render/tracer.h"

#include "envs/render/shading.h"

namespace bricks::render {
namespace {

// The standard rotated grid of 4x multisampling.
constexpr std::array<float, 4> kSampleX = {3 / 8.F, 7 / 8.F, 1 / 8.F, 5 / 8.F};
constexpr std::array<float, 4> kSampleY = {7 / 8.F, 5 / 8.F, 3 / 8.F, 1 / 8.F};

}  // namespace

void Tracer::find_candidates(const Camera& camera, const Tile& tile) {
  Rays centres = tile.rays(camera);
  centres.direction = normalized(centres.direction);
  const float spread = length(camera.right) / 2;  // No sample is more than half a pixel from the centre.
  candidates_.clear();
  for (int index = 0; index < std::ssize(scene_.solids); ++index) {
    const Solid& solid = scene_.solids[index];
    if (solid.type == mjGEOM_PLANE && dot(camera.eye - solid.centre, solid.axes.z) <= 0) continue;
    if (any(may_hit(solid, centres, spread))) candidates_.push_back(index);
  }
}

Tracer::Hits Tracer::first_hits(const Rays& rays, Floats near) const {
  Hits hits{Ints{} + kNothing, splat(scene_.camera.far)};
  for (int index : candidates_) {
    const Hit hit = first_hit(scene_.solids[index], rays, near, hits.depth);
    const Mask closer = hit.distance < kMiss;
    hits = {closer ? index : hits.solid, closer ? hit.distance : hits.depth, closer ? hit.triangle : hits.triangle};
  }
  return hits;
}

Tracer::Samples Tracer::sample(const Camera& camera, const Tile& tile, const Depths& near) const {
  Samples samples;
  for (int spot = 0; spot < kSamples; ++spot) {
    samples[spot] = first_hits(tile.rays(camera, kSampleX[spot], kSampleY[spot]), near[spot]);
  }
  return samples;
}

// The sum over solids of colour times the share of the pixel covered.
template <class Shade>
Colors Tracer::resolve(const Camera& camera, const Tile& tile, const Samples& samples, Shade shade) const {
  Colors sum;
  for (int index : candidates_) {
    Ints covered{};
    for (const Hits& hits : samples) covered -= hits.solid == index;
    const Mask wanted = covered > 0;
    if (!any(wanted)) continue;

    // Shade at the pixel's centre or, where that misses the solid, at a sample that hits it. A mesh is always shaded at
    // a sample, which saves a search.
    const Solid& solid = scene_.solids[index];
    const Rays centres = tile.rays(camera);
    const Floats depth = solid.mesh != nullptr        ? splat(kMiss)
                         : solid.type == mjGEOM_PLANE ? unbounded_distance(solid, centres)
                                                      : entry_distance(solid, centres);
    Vectors points = centres.at(depth);
    Ints triangles{};
    for (int spot = 0; spot < kSamples; ++spot) {
      const Mask instead = (samples[spot].solid == index) & (depth == kMiss);
      if (!any(instead)) continue;
      points = select(instead, tile.rays(camera, kSampleX[spot], kSampleY[spot]).at(samples[spot].depth), points);
      triangles = instead ? samples[spot].triangle : triangles;
    }
    const Patch patch{solid, camera, points, normals(solid, points, triangles), wanted};
    sum = select(wanted, sum + shade(patch) * (to_floats(covered) / kSamples), sum);
  }
  return sum;
}

// What a mirrored camera sees through the mirror.
Colors Tracer::reflections(const Tile& tile, const Samples& direct, int mirror) {
  Depths near;
  Mask shows_mirror{};
  for (int spot = 0; spot < kSamples; ++spot) {
    near[spot] = direct[spot].solid == mirror ? direct[spot].depth : kMiss;
    shows_mirror |= near[spot] < kMiss;
  }
  if (!any(shows_mirror)) return {};
  const Solid& plane = scene_.solids[mirror];
  const Camera camera = scene_.camera.mirrored(plane);
  find_candidates(camera, tile);
  if (candidates_.empty()) return {};
  return resolve(camera, tile, sample(camera, tile, near),
                 [&](const Patch& patch) { return shade_reflection(scene_, patch, plane.material.reflectance); });
}

Colors Tracer::colors(const Tile& tile, const Colors& sky) {
  const Camera& camera = scene_.camera;
  find_candidates(camera, tile);
  Depths near;
  near.fill(splat(camera.near));
  const Samples samples = sample(camera, tile, near);

  Ints open{};
  for (const Hits& hits : samples) open -= hits.solid == kNothing;
  const Colors direct = sky * (to_floats(open) / kSamples) +
                        resolve(camera, tile, samples, [&](const Patch& patch) { return shade(scene_, patch); });
  return scene_.mirror ? direct + reflections(tile, samples, *scene_.mirror) : direct;
}

Ints Tracer::labels(const Tile& tile) {
  find_candidates(scene_.camera, tile);
  const Hits hits = first_hits(tile.rays(scene_.camera), splat(scene_.camera.near));
  Ints labels = Ints{} + kSky;
  for (int index : candidates_) labels = hits.solid == index ? scene_.solids[index].label : labels;
  return labels;
}

}  // namespace bricks::render
