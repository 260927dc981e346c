#pragma once

#include <mujoco/mujoco.h>

#include <array>
#include <vector>

#include "envs/render/rays.h"

namespace bricks::render {

// Triangles in a hierarchy of bounding boxes. As in MuJoCo's own renderer, a triangle is seen only from the front.
class Mesh {
 public:
  static Mesh from_mesh(const mjModel& model, int id);
  static Mesh from_height_field(const mjModel& model, int id);

  float bound() const { return bound_; }  // The radius of a sphere around its origin that holds it.

  // The nearest hit of each ray between two distances. Here rays, points and normals are in the mesh's own frame.
  Hit first_hit(const Rays& rays, Floats near, Floats far) const;

  // Unit vectors, blended between those at the triangles' corners.
  Vectors normals(const Vectors& points, Ints triangles) const;

 private:
  using Corners = std::array<Vector, 3>;  // Anticlockwise, seen from the front.

  struct Triangle {
    Corners corners, normals;
  };

  struct Node {
    Vector low, high;
    int first = 0, count = 0;  // Of a leaf's triangles. With a count of 0, the children are this + 1 and `first`.
    Vector split = {};         // The axis along which the first child comes first.
  };

  explicit Mesh(std::vector<Triangle> triangles);
  void add_node(int first, int count);

  std::vector<Triangle> triangles_;
  std::vector<Node> nodes_;
  float bound_ = 0;
};

}  // namespace bricks::render
