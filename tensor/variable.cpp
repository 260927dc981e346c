#include "tensor/variable.h"

#include "tensor/node.h"
#include "tensor/trace.h"

namespace bricks {

Variable::Variable(DType dtype, Shape shape) : dtype_(dtype), shape_(std::move(shape)) {
  if (dtype > DType::i32)
    fail("Variable", fmt::format("{} is not a tensor type; use f32, bf16, u8 or i32", to_string(dtype)));
  const std::shared_ptr<Device> device = current_device();
  buffer_ = std::make_shared<Buffer>(Buffer{device, device->allocate(element_count(shape_) * size_of(dtype))});
}

Variable::Variable(const Array& initial) : Variable(initial.dtype(), initial.shape()) { write(initial); }

Tensor Variable::value() const {
  if (Trace* trace = Trace::current(); trace && buffer_) return trace->use(buffer_, dtype_, shape_).after;
  // A copy, because tensors never change and the variable will.
  Tensor value(direct("value").snapshot.lock());
  if (!value.defined()) value = Tensor(read());
  buffer_->snapshot = value.node_;
  return value;
}

void Variable::assign(const Tensor& value) const {
  expect("assign", value.dtype(), value.shape());
  if (value->loop) fail("assign", "the value comes from inside a scan. Make it a carry, and assign last() of that");
  if (Trace* trace = Trace::current()) {
    // A variable holds numbers and not their history, so no gradient flows through it, just as outside a step.
    trace->use(buffer_, dtype_, shape_).after = make_elementwise(Op::stop_gradient, dtype_, {value});
  } else {
    write(value.array());
  }
}

Array Variable::read() const {
  const Buffer& buffer = direct("read");
  Array values(dtype_, shape_);
  buffer.device->download(values.bytes(), buffer.memory.get());
  return values;
}

Array Variable::read_rows(int64_t first_row, int64_t count) const {
  const Buffer& buffer = direct("read_rows");
  if (shape_.empty() || first_row < 0 || count < 0 || first_row + count > shape_[0]) {
    fail("read_rows", fmt::format("{} has no {} rows from row {}", to_string(shape_), count, first_row));
  }
  Shape shape = shape_;
  shape[0] = count;
  Array rows(dtype_, shape);
  const size_t row_bytes = around_axes(shape_, 0)[2] * size_of(dtype_);
  buffer.device->download(rows.bytes(), buffer.memory.get() + first_row * row_bytes);
  return rows;
}

void Variable::write(const Array& values) const {
  expect("write", values.dtype(), values.shape());
  direct("write").snapshot.reset();
  buffer_->device->upload(buffer_->memory.get(), values.bytes());
}

void Variable::write_rows(int64_t first_row, const Array& rows) const {
  const Shape& shape = rows.shape();
  if (rows.dtype() != dtype_ || shape.empty() || shape.size() != shape_.size() || first_row < 0 ||
      first_row + shape[0] > shape_[0] || !std::equal(shape.begin() + 1, shape.end(), shape_.begin() + 1)) {
    fail("write_rows", fmt::format("{}{} does not fit at row {} of {}{}", to_string(rows.dtype()), to_string(shape),
                                   first_row, to_string(dtype_), to_string(shape_)));
  }
  direct("write_rows").snapshot.reset();
  const size_t row_bytes = around_axes(shape_, 0)[2] * size_of(dtype_);
  buffer_->device->upload(buffer_->memory.get() + first_row * row_bytes, rows.bytes());
}

Buffer& Variable::direct(std::string_view operation) const {
  if (!buffer_) fail(operation, "the variable was never given a shape");
  if (Trace::current()) fail(operation, "it would happen once, not on every run of the step. Use value() and assign()");
  return *buffer_;
}

void Variable::expect(std::string_view operation, DType dtype, const Shape& shape) const {
  if (!buffer_) fail(operation, "the variable was never given a shape");
  if (dtype != dtype_ || shape != shape_) {
    fail(operation, fmt::format("{}{} does not fit a variable of {}{}", to_string(dtype), to_string(shape),
                                to_string(dtype_), to_string(shape_)));
  }
}

void assign(const std::vector<Variable>& variables, const Tensors& values) {
  if (variables.size() != values.size()) {
    fail("assign", fmt::format("{} variables but {} values", variables.size(), values.size()));
  }
  if (!Trace::current()) evaluate(values);
  for (size_t index = 0; index < values.size(); ++index) variables[index].assign(values[index]);
}

}  // namespace bricks
