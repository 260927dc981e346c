#include "envs/render/shading.h"

#include <span>

#include "envs/render/intersections.h"

namespace bricks::render {
namespace {

constexpr float kOwnShadowGap = 1e-3F;  // Of a mesh's size: nearer triangles cast no shadow on it.

struct Incidence {
  Vectors direction;  // Towards the light, of length 1.
  Floats distance;
  Floats strength;
};

Incidence incidence(const Light& light, const Vectors& points) {
  if (!light.is_spot) return {splat(light.axes.z * -1.F), splat(kMiss), splat(1)};
  const Vectors offset = light.position - points;
  const Floats distance = sqrt(dot(offset, offset));
  const Vectors direction = offset * (1 / distance);
  const Floats cosine = -dot(direction, light.axes.z);
  const Floats falloff = dot(light.attenuation, Vectors{splat(1), distance, distance * distance});
  return {direction, distance, cosine >= light.cutoff_cosine ? power(cosine, light.exponent) / falloff : 0};
}

// One pass of OpenGL's fixed-function lighting.
Colors blinn_phong(std::span<const Light> lights, const Material& material, const Vector& eye, const Vectors& points,
                   const Vectors& normals) {
  const Vectors to_eye = normalized(eye - points);
  Colors sum = splat(material.color * material.emission);
  for (const Light& light : lights) {
    const Incidence incoming = incidence(light, points);
    const Floats facing = max(dot(normals, incoming.direction), 0.F);
    const Floats alignment = max(dot(normals, normalized(incoming.direction + to_eye)), 0.F);
    const Floats highlight = facing > 0 ? material.specular * power(alignment, material.shininess) : 0;
    sum = sum +
          (material.color * (light.ambient + light.diffuse * facing) + light.specular * highlight) * incoming.strength;
  }
  return saturate(sum);
}

// OpenGL lights vertices and interpolates. That shows on a plane, whose triangles can be metres long.
Colors light_plane(std::span<const Light> lights, const Material& material, const Patch& patch) {
  struct Cell {
    Floats low, high, fraction;
  };
  auto cell_around = [](Floats position, float spacing, float half_size) {
    const Floats inside = clamp(position, -0.9999F * half_size, 0.9999F * half_size);
    const Floats line = floor(inside / spacing) * spacing;
    const Floats low = max(line, -half_size);
    const Floats high = min(line + spacing, half_size);
    return Cell{low, high, (inside - low) / (high - low)};
  };
  const Solid& plane = patch.solid;
  const Vectors local = plane.axes.to_local(patch.points - plane.centre);
  const Cell x = cell_around(local.x, plane.cell.x, plane.size.x);
  const Cell y = cell_around(local.y, plane.cell.y, plane.size.y);
  auto vertex = [&](Floats along_x, Floats along_y, Floats weight) {
    const Vectors position = plane.centre + plane.axes.x * along_x + plane.axes.y * along_y;
    return blinn_phong(lights, material, patch.camera.eye, position, splat(plane.axes.z)) * weight;
  };
  // The diagonal joins (high, low) and (low, high).
  const Floats beyond = x.fraction + y.fraction - 1;
  const Mask upper = beyond > 0;
  return vertex(upper ? x.high : x.low, upper ? y.high : y.low, abs(beyond)) +
         vertex(x.high, y.low, upper ? 1 - y.fraction : x.fraction) +
         vertex(x.low, y.high, upper ? 1 - x.fraction : y.fraction);
}

Colors light_patch(std::span<const Light> lights, const Material& material, const Patch& patch) {
  if (patch.solid.type == mjGEOM_PLANE) return light_plane(lights, material, patch);
  return blinn_phong(lights, material, patch.camera.eye, patch.points, patch.normals);
}

Mask in_shadow(const Scene& scene, const Light& light, const Patch& patch) {
  Mask open = patch.wanted;
  if (light.is_spot) {
    const Vectors seen = light.axes.to_local(patch.points - light.position);
    open &= max(abs(seen.x), abs(seen.y)) < seen.z * light.shadow_slope;
  }
  Mask shadowed{};
  if (!any(open)) return shadowed;
  const Incidence incoming = incidence(light, patch.points);
  const Rays rays{patch.points, incoming.direction};
  for (const Solid& solid : scene.solids) {
    // A convex solid shades itself only where it faces away from the light.
    const bool is_own = &solid == &patch.solid;
    if ((is_own && solid.mesh == nullptr) || solid.type == mjGEOM_PLANE) continue;
    const Mask tested = open & ~shadowed & may_hit(solid, rays, 0);
    if (!any(tested)) continue;
    const Floats near = splat(is_own ? kOwnShadowGap * solid.bound : 0);
    shadowed |= first_hit(solid, rays, near, tested ? incoming.distance : 0).distance < kMiss;
  }
  return shadowed & open;
}

// A height field takes its texture from above, as a plane would.
Colors apply_texture(const Colors& lit, const Patch& patch) {
  const Solid& plane = patch.solid;
  if (plane.material.texture == nullptr) return lit;
  const Camera& camera = patch.camera;
  const Vector scale = plane.material.texture_scale * Vector{1, -1, 0};  // From the corner at -x, +y.
  const Vectors local = plane.axes.to_local(patch.points - plane.centre);
  const Vectors sight = plane.axes.to_local(patch.points - camera.eye);
  const Floats depth = dot(patch.points - camera.eye, normalized(cross(camera.right, camera.down)));
  auto step = [&](const Vector& turn) {  // How far the point slides along the plane as the ray turns by a pixel.
    const Vectors moved = plane.axes.to_local(turn) * depth;
    return (moved - sight * (moved.z / sight.z)) * scale;
  };
  const Vector corner{-plane.size.x, plane.size.y, 0};
  return lit * plane.material.texture->sample({(local - corner) * scale, step(camera.right), step(camera.down)});
}

}  // namespace

Colors shade(const Scene& scene, const Patch& patch) {
  // Each light that casts shadows is a pass of its own, saturated before it is added.
  const std::span<const Light> lights = scene.lights;
  Colors lit = light_patch(lights.first(scene.shadowless_lights), patch.solid.material, patch);
  for (const Light& light : lights.subspan(scene.shadowless_lights)) {
    lit = select(in_shadow(scene, light, patch), lit, lit + light_patch({&light, 1}, patch.solid.material, patch));
  }
  return saturate(apply_texture(lit, patch));
}

Colors shade_reflection(const Scene& scene, const Patch& patch, float reflectance) {
  Material dimmed = patch.solid.material;
  dimmed.color = dimmed.color * reflectance;  // Highlights keep their strength, so reflections look grey.
  return apply_texture(light_patch(scene.lights, dimmed, patch), patch);
}

Colors shade_sky(const Texture& sky, const Camera& camera, const Vectors& directions) {
  auto y_up = [](const Vectors& world) { return Vectors{world.x, world.z, -world.y}; };
  return sky.sample_cube({y_up(directions), y_up(splat(camera.right)), y_up(splat(camera.down))});
}

}  // namespace bricks::render
