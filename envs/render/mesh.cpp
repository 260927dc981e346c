#include "envs/render/mesh.h"

#include <algorithm>
#include <span>

namespace bricks::render {
namespace {

constexpr int kLeafSize = 4;
constexpr int kDeepest = 32;       // Every node halves its triangles.
constexpr float kOverlap = 1e-5F;  // Triangles grow by this share, so that rounding opens no seam between them.
constexpr float kCrease = 0.8F;    // A corner's normal counts only within this cosine of its triangle's, as in MuJoCo.

struct Box {
  Vector low{kMiss, kMiss, kMiss}, high{-kMiss, -kMiss, -kMiss};

  void include(const Vector& point) {
    low = {min(low.x, point.x), min(low.y, point.y), min(low.z, point.z)};
    high = {max(high.x, point.x), max(high.y, point.y), max(high.z, point.z)};
  }

  Vector longest_axis() const {
    const Vector size = high - low;
    if (size.x >= std::max(size.y, size.z)) return {1, 0, 0};
    return size.y >= size.z ? Vector{0, 1, 0} : Vector{0, 0, 1};
  }
};

// Twice the triangle's area, along its normal.
Vector area_vector(const std::array<Vector, 3>& corners) {
  return cross(corners[1] - corners[0], corners[2] - corners[0]);
}

}  // namespace

Mesh Mesh::from_mesh(const mjModel& model, int id) {
  auto vector_at = [](const float* values, ptrdiff_t index) {
    return Vector{values[3 * index], values[3 * index + 1], values[3 * index + 2]};
  };
  std::vector<Triangle> triangles(model.mesh_facenum[id]);
  ptrdiff_t entry = ptrdiff_t{3} * model.mesh_faceadr[id];
  for (Triangle& triangle : triangles) {
    for (int corner = 0; corner < 3; ++corner, ++entry) {
      triangle.corners[corner] = vector_at(model.mesh_vert, model.mesh_vertadr[id] + model.mesh_face[entry]);
      triangle.normals[corner] = vector_at(model.mesh_normal, model.mesh_normaladr[id] + model.mesh_facenormal[entry]);
    }
  }
  return Mesh(std::move(triangles));
}

Mesh Mesh::from_height_field(const mjModel& model, int id) {
  const int rows = model.hfield_nrow[id], columns = model.hfield_ncol[id];
  const double* size = model.hfield_size + ptrdiff_t{4} * id;  // Half-widths, greatest height, depth of the base.
  auto top = [&](int row, int column) {
    row = std::clamp(row, 0, rows - 1);
    column = std::clamp(column, 0, columns - 1);
    return Vector{static_cast<float>(size[0] * (2.0 * column / (columns - 1) - 1)),
                  static_cast<float>(size[1] * (2.0 * row / (rows - 1) - 1)),
                  static_cast<float>(size[2] * model.hfield_data[model.hfield_adr[id] + row * columns + column])};
  };
  auto slope = [&](int row, int column) {
    return normalized(cross(top(row, column + 1) - top(row, column - 1), top(row + 1, column) - top(row - 1, column)));
  };
  auto base = [&](const Vector& above) { return Vector{above.x, above.y, static_cast<float>(-size[3])}; };

  std::vector<Triangle> triangles;
  auto add_quad = [&](const std::array<Vector, 4>& corners, const std::array<Vector, 4>& normals = {}) {
    triangles.push_back({{corners[0], corners[1], corners[2]}, {normals[0], normals[1], normals[2]}});
    triangles.push_back({{corners[0], corners[2], corners[3]}, {normals[0], normals[2], normals[3]}});
  };
  auto add_wall = [&](const Vector& left, const Vector& right) { add_quad({base(left), base(right), right, left}); };
  const int last_row = rows - 1, last_column = columns - 1;
  for (int row = 0; row < last_row; ++row) {
    for (int column = 0; column < last_column; ++column) {
      add_quad({top(row, column), top(row, column + 1), top(row + 1, column + 1), top(row + 1, column)},
               {slope(row, column), slope(row, column + 1), slope(row + 1, column + 1), slope(row + 1, column)});
    }
    add_wall(top(row + 1, 0), top(row, 0));
    add_wall(top(row, last_column), top(row + 1, last_column));
  }
  for (int column = 0; column < last_column; ++column) {
    add_wall(top(0, column), top(0, column + 1));
    add_wall(top(last_row, column + 1), top(last_row, column));
  }
  add_quad({base(top(0, 0)), base(top(last_row, 0)), base(top(last_row, last_column)), base(top(0, last_column))});
  return Mesh(std::move(triangles));
}

Mesh::Mesh(std::vector<Triangle> triangles) : triangles_(std::move(triangles)) {
  std::erase_if(triangles_, [](const Triangle& triangle) { return length(area_vector(triangle.corners)) == 0; });
  for (Triangle& triangle : triangles_) {
    const Vector flat = normalized(area_vector(triangle.corners));
    for (Vector& normal : triangle.normals) normal = dot(normal, flat) >= kCrease ? normal : flat;
    for (const Vector& corner : triangle.corners) bound_ = std::max(bound_, length(corner));
  }
  if (!triangles_.empty()) add_node(0, static_cast<int>(triangles_.size()));
}

void Mesh::add_node(int first, int count) {
  auto centre = [](const Triangle& triangle) {
    return triangle.corners[0] + triangle.corners[1] + triangle.corners[2];
  };
  const std::span own = std::span(triangles_).subspan(first, count);
  Box box, centres;
  for (const Triangle& triangle : own) {
    for (const Vector& corner : triangle.corners) box.include(corner);
    centres.include(centre(triangle));
  }
  const Vector margin = Vector{1, 1, 1} * (1e-6F * bound_), axis = centres.longest_axis();
  const size_t index = nodes_.size();
  nodes_.push_back({.low = box.low - margin, .high = box.high + margin, .first = first, .count = count, .split = axis});
  if (count <= kLeafSize) return;

  const int half = count / 2;
  std::nth_element(own.begin(), own.begin() + half, own.end(),
                   [&](const Triangle& a, const Triangle& b) { return dot(centre(a), axis) < dot(centre(b), axis); });
  add_node(first, half);
  nodes_[index].first = static_cast<int>(nodes_.size());
  nodes_[index].count = 0;
  add_node(first + half, count - half);
}

Hit Mesh::first_hit(const Rays& rays, Floats near, Floats far) const {
  auto nonzero = [](Floats value) { return value == 0 ? 1e-20F : value; };
  const Vectors scale =
      reciprocal(Vectors{nonzero(rays.direction.x), nonzero(rays.direction.y), nonzero(rays.direction.z)});
  const Mask wanted = near < far;
  Vector heading;  // Of one ray; the others are nearly parallel.
  for (int lane = 0; lane < kLanes; ++lane) {
    if (wanted[lane] != 0) heading = {rays.direction.x[lane], rays.direction.y[lane], rays.direction.z[lane]};
  }

  Hit hit{splat(kMiss)};
  std::array<int, kDeepest> pending{0};
  for (int waiting = nodes_.empty() ? 0 : 1; waiting > 0;) {
    const int index = pending[--waiting];
    const Node& node = nodes_[index];
    const Vectors a = (node.low - rays.origin) * scale, b = (node.high - rays.origin) * scale;
    const Floats enter = max(max(min(a.x, b.x), min(a.y, b.y)), max(min(a.z, b.z), near));
    const Floats leave = min(min(max(a.x, b.x), max(a.y, b.y)), min(max(a.z, b.z), far));
    if (!any(wanted & (enter <= leave))) continue;
    if (node.count == 0) {  // The nearer child goes first, since its hits may rule out the other.
      const bool is_forward = dot(heading, node.split) > 0;
      pending[waiting++] = is_forward ? node.first : index + 1;
      pending[waiting++] = is_forward ? index + 1 : node.first;
    }
    for (int triangle = node.first; triangle < node.first + node.count; ++triangle) {
      // origin + distance * direction = corner 0 + u * edge 1 + v * edge 2, by Cramer's rule.
      const Corners& corners = triangles_[triangle].corners;
      const Vector edge1 = corners[1] - corners[0], edge2 = corners[2] - corners[0], normal = cross(edge1, edge2);
      const Vectors offset = rays.origin - corners[0], turn = cross(offset, rays.direction);
      const Floats facing = -dot(rays.direction, normal), u = dot(turn, edge2), v = -dot(turn, edge1);
      const Mask inside = (facing > 0) & (min(u, v) >= -kOverlap * facing) & (u + v <= (1 + kOverlap) * facing);
      if (!any(inside)) continue;
      const Floats distance = dot(offset, normal) / facing;
      const Mask closer = inside & (distance > near) & (distance < far);
      far = closer ? distance : far;
      hit = {closer ? distance : hit.distance, closer ? triangle : hit.triangle};
    }
  }
  return hit;
}

Vectors Mesh::normals(const Vectors& points, Ints triangles) const {
  Vectors result;
  for (int lane = 0; lane < kLanes; ++lane) {
    const auto& [corners, normals] = triangles_[triangles[lane]];
    const Vector point{points.x[lane], points.y[lane], points.z[lane]}, flat = normalized(area_vector(corners));
    Vector sum = flat * 1e-18F;                   // What remains if rounding has put the point outside a sliver.
    for (int corner = 0; corner < 3; ++corner) {  // Each is weighted by the area that lies opposite.
      const float area = dot(area_vector({point, corners[(corner + 1) % 3], corners[(corner + 2) % 3]}), flat);
      sum = sum + normals[corner] * std::max(area, 0.F);
    }
    result.x[lane] = sum.x;
    result.y[lane] = sum.y;
    result.z[lane] = sum.z;
  }
  return normalized(result);
}

}  // namespace bricks::render
