#include "tensor/array.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "tensor/scalar.h"

namespace bricks {
namespace {

struct TypeInfo {
  const char* name;
  size_t bytes;
};
constexpr std::array<TypeInfo, 7> kTypes = {
    {{"f32", 4}, {"bf16", 2}, {"u8", 1}, {"i32", 4}, {"f64", 8}, {"i64", 8}, {"bool", 1}}};

// Calls `visitor` with a value of the C++ type that stores `dtype`.
template <class Visitor>
void with_type(DType dtype, const Visitor& visitor) {
  switch (dtype) {
    case DType::f32: return visitor(float{});
    case DType::bf16: return visitor(scalar::Bfloat16{});
    case DType::u8: return visitor(uint8_t{});
    case DType::i32: return visitor(int32_t{});
    case DType::f64: return visitor(double{});
    case DType::i64: return visitor(int64_t{});
    case DType::boolean: return visitor(bool{});
  }
}

}  // namespace

size_t size_of(DType dtype) { return kTypes.at(static_cast<size_t>(dtype)).bytes; }
std::string to_string(DType dtype) { return kTypes.at(static_cast<size_t>(dtype)).name; }
std::string to_string(const Shape& shape) { return fmt::format("{}", shape); }

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(count, extent, &count)) {
      throw InputError(fmt::format("{} is not a possible shape", shape));
    }
  }
  return count;
}

Array::Array(DType dtype, Shape shape)
    : dtype_(dtype), shape_(std::move(shape)), bytes_(element_count(shape_) * size_of(dtype)) {}

void Array::assign(std::span<const std::byte> bytes) {
  if (bytes.size() != bytes_.size()) {
    throw Error(fmt::format("{}{} takes {} bytes, not {}", to_string(dtype_), shape_, bytes_.size(), bytes.size()));
  }
  std::copy_n(bytes.data(), bytes.size(), bytes_.data());  // g++ 12's ranges::copy takes const bytes one at a time.
}

Array Array::converted(DType dtype) const {
  if (dtype == dtype_) return *this;
  Array result(dtype, shape_);
  with_type(dtype_, [&]<class From>(From) {
    with_type(dtype, [&]<class To>(To) {
      const auto* source = reinterpret_cast<const From*>(bytes_.data());
      std::transform(source, source + size(), reinterpret_cast<To*>(result.bytes_.data()),
                     [](From value) { return static_cast<To>(static_cast<double>(value)); });
    });
  });
  return result;
}

std::vector<float> Array::floats() const {
  if (dtype_ != DType::f32) return converted(DType::f32).floats();
  return {as<float>().begin(), as<float>().end()};
}

void Array::expect(DType dtype) const {
  if (dtype != dtype_)
    throw Error(fmt::format("expected {} but found {}{}", to_string(dtype), to_string(dtype_), shape_));
}

}  // namespace bricks
