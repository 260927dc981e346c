#pragma once

#include "tensor/tensor.h"

namespace bricks {

// A function of tensors as plain data, which runs without the code that built it.
struct SavedGraph {
  std::string nodes;   // JSON: a list of [primitive, type, shape, inputs, attributes, name], and the results' places.
  NamedArrays arrays;  // The weights that the results depend on, and no others.

  NamedArrays examples() const;  // Zeros like each argument that the results depend on.
  // Builds the results again through the public operations, so a graph that does not hold together is an Error.
  NamedTensors operator()(const NamedTensors& arguments) const;
};

// Stands for an argument while a function is built for save_graph(). It has no value.
Tensor placeholder(DType dtype, Shape shape);

// Saves how `results` follow from `sources`: placeholders, and any weights that should keep their names. Products of
// weights alone are computed now.
SavedGraph save_graph(const NamedTensors& sources, const NamedTensors& results);

}  // namespace bricks
