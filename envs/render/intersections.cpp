#include "envs/render/intersections.h"

namespace bricks::render {
namespace {

// From here on rays are in the solid's own frame.

// The distances between which a line is inside something. It misses unless enter <= leave.
struct Span {
  Floats enter, leave;

  Span operator&(const Span& other) const { return {max(enter, other.enter), min(leave, other.leave)}; }
  Floats entry() const { return enter <= leave ? enter : kMiss; }
};

Span ball(const Vectors& origin, const Vectors& direction, float radius) {
  const Floats a = max(dot(direction, direction), 1e-12F);  // A tube's axis has no direction across it.
  const Floats b = dot(origin, direction);
  const Floats discriminant = b * b - a * (dot(origin, origin) - radius * radius);
  const Floats root = sqrt(max(discriminant, 0.F));
  const Floats scale = 1 / a;
  return {discriminant >= 0 ? (-b - root) * scale : kMiss, (root - b) * scale};
}

// An endless cylinder around the z axis.
Span tube(const Rays& rays, float radius) {
  return ball({rays.origin.x, rays.origin.y, Floats{}}, {rays.direction.x, rays.direction.y, Floats{}}, radius);
}

Span slab(Floats origin, Floats direction, float half_width) {
  const Floats scale = 1 / (direction == 0 ? 1e-20F : direction);
  const Floats first = (-half_width - origin) * scale;
  const Floats second = (half_width - origin) * scale;
  return {min(first, second), max(first, second)};
}

// The point of a capsule's axis that is nearest to a point at height z.
Vectors spine(Floats z, const Vector& size) { return {Floats{}, Floats{}, clamp(z, -size.z, size.z)}; }

Floats enter_convex(mjtGeom type, const Vector& size, const Rays& rays) {
  const Vectors& origin = rays.origin;
  const Vectors& direction = rays.direction;
  switch (type) {
    case mjGEOM_CAPSULE: {
      // A capsule is a row of balls; a line enters the one at the height where it enters their tube.
      const Floats tube_entry = tube(rays, size.x).enter;
      if (!any(tube_entry < kMiss)) return tube_entry;
      const Floats entry = ball(origin - spine(rays.at(tube_entry).z, size), direction, size.x).enter;
      return tube_entry < kMiss ? entry : kMiss;
    }
    case mjGEOM_CYLINDER: return (tube(rays, size.x) & slab(origin.z, direction.z, size.z)).entry();
    case mjGEOM_BOX:
      return (slab(origin.x, direction.x, size.x) & slab(origin.y, direction.y, size.y) &
              slab(origin.z, direction.z, size.z))
          .entry();
    default: return ball(origin * reciprocal(size), direction * reciprocal(size), 1).enter;
  }
}

// Not of unit length.
Vectors outward(mjtGeom type, const Vector& size, const Vectors& point) {
  const Vectors scaled = point * reciprocal(size);
  switch (type) {
    case mjGEOM_CAPSULE: return point - spine(point.z, size);
    case mjGEOM_CYLINDER:
      return select(scaled.z * scaled.z > scaled.x * scaled.x + scaled.y * scaled.y, {Floats{}, Floats{}, point.z},
                    {point.x, point.y, Floats{}});
    case mjGEOM_BOX: {
      const Vectors extent = abs(scaled);
      const Floats most = max(extent.x, max(extent.y, extent.z));
      return {extent.x == most ? scaled.x : 0, extent.y == most ? scaled.y : 0, extent.z == most ? scaled.z : 0};
    }
    default: return scaled * reciprocal(size);
  }
}

// Rays in a solid's frame that start `skipped` further on, beside it. That keeps float accurate when it is thin and far
// away.
struct Approach {
  Approach(const Solid& solid, const Rays& world)
      : skipped(dot(solid.centre - world.origin, world.direction) / dot(world.direction, world.direction)),
        rays{solid.axes.to_local(world.at(skipped) - solid.centre), solid.axes.to_local(world.direction)} {}

  Floats skipped;
  Rays rays;
};

}  // namespace

Floats unbounded_distance(const Solid& plane, const Rays& rays) {
  const Floats descent = -dot(rays.direction, plane.axes.z);
  return descent > 0 ? dot(rays.origin - plane.centre, plane.axes.z) / descent : kMiss;
}

Floats entry_distance(const Solid& solid, const Rays& rays) {
  if (solid.type == mjGEOM_PLANE) {
    const Floats distance = unbounded_distance(solid, rays);
    const Vectors extent = abs(solid.axes.to_local(rays.at(distance) - solid.centre));
    const Mask inside = (extent.x <= solid.size.x) & (extent.y <= solid.size.y);
    return inside ? distance : kMiss;
  }
  const Approach local(solid, rays);
  return local.skipped + enter_convex(solid.type, solid.size, local.rays);
}

Hit first_mesh_hit(const Solid& solid, const Rays& rays, Floats near, Floats far) {
  const Approach local(solid, rays);
  const Hit hit = solid.mesh->first_hit(local.rays, near - local.skipped, far - local.skipped);
  return {local.skipped + hit.distance, hit.triangle};
}

Vectors normals(const Solid& solid, const Vectors& points, Ints triangles) {
  if (solid.type == mjGEOM_PLANE) return splat(solid.axes.z);
  const Vectors local = solid.axes.to_local(points - solid.centre);
  return solid.axes.to_world(solid.mesh != nullptr ? solid.mesh->normals(local, triangles)
                                                   : normalized(outward(solid.type, solid.size, local)));
}

}  // namespace bricks::render
