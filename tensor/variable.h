#pragma once

#include "tensor/tensor.h"

namespace bricks {

struct Buffer;

// State that outlives a step, in the memory of the device that was current when it was made: a weight, an optimiser
// moment, a counter, the replay. Copies of a Variable share it.
class Variable {
 public:
  Variable() = default;
  explicit Variable(const Array& initial);
  Variable(DType dtype, Shape shape);  // Zeros. On the CPU, pages that are never written take no memory.

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }

  // The current value. Inside a compiled step, it is read afresh on every run and follows the step's assignments.
  // Between two assignments it is one and the same node, so it can be passed to grad().
  Tensor value() const;
  // Inside a compiled step this happens on every run, in place where that is safe. Outside, it happens now.
  void assign(const Tensor& value) const;

  // Direct transfers, in order with the compiled steps already started. Not for use inside one.
  Array read() const;
  Array read_rows(int64_t first_row, int64_t count) const;
  void write(const Array& values) const;
  void write_rows(int64_t first_row, const Array& rows) const;  // `rows` is [count, ...].

 private:
  Buffer& direct(std::string_view operation) const;
  void expect(std::string_view operation, DType dtype, const Shape& shape) const;

  DType dtype_ = DType::f32;
  Shape shape_;
  std::shared_ptr<Buffer> buffer_;
};

// Assigns several variables; outside a compiled step, the work that the values share is done once.
void assign(const std::vector<Variable>& variables, const Tensors& values);

}  // namespace bricks
