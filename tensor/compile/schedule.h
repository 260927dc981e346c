#pragma once

#include "tensor/compile/views.h"

namespace bricks::compiler {

// A launch whose operands are still nodes. One inside a scan stands for all of its steps.
struct Step {
  Operation operation;
  std::vector<Source> inputs;
  std::vector<const Node*> outputs;
  const Loop* loop;
  const std::string* module;
};

struct Schedule {
  Tensors nodes;
  std::vector<Step> steps;  // In order, with those of each scan together.
};

// Decides which nodes are stored, and fuses the work between them into as few kernels as it can.
Schedule schedule(const Tensors& roots, const Target& target);

// A kernel that copies the node's elements from its one input to its one output.
Kernel copy_kernel(const Node& node);

}  // namespace bricks::compiler
