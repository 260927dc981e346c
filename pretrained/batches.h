#pragma once

#include "tensor/compile.h"

namespace bricks {

// Runs a function on any number of rows, as one compiled step of a fixed size. An item's place in its step follows from
// its index, so its bits do not depend on how many items follow it, or on what they hold. It multiplies in f32 on
// every device: bf16 would move an X-CLIP embedding by a tenth of its length.
class Batches {
 public:
  struct Items {
    int64_t cpu, gpu;  // In one step.
  };

  // `function` maps [items * rows_per_item, ...] to f32 [items, item_shape...], each item from its own rows alone.
  Batches(std::function<Tensor(const Tensor&)> function, int64_t rows_per_item, Items items, Shape item_shape);

  // [rows, ...] -> f32 [rows / rows_per_item, item_shape...]. `on_progress` gets the number of rows done.
  Array operator()(const Array& rows, const std::function<void(int64_t)>& on_progress = {});

  const Compiled& step() const { return step_; }  // For the latest shape of row.

 private:
  std::function<Tensor(const Tensor&)> function_;
  int64_t rows_per_item_, items_;
  Shape item_shape_;
  NamedArrays batch_;
  Compiled step_;
};

}  // namespace bricks
