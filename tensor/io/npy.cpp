// The format: a magic string, a version, the header's length, then a Python literal such as
// {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), } and the elements.
#include "tensor/io/npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "tensor/io/files.h"

namespace bricks {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kAlignment = 64;
constexpr size_t kMostAxes = 64;  // As in NumPy.
constexpr std::array<std::pair<DType, std::string_view>, 6> kTypeNames = {{
    {DType::f32, "<f4"},
    {DType::f64, "<f8"},
    {DType::i32, "<i4"},
    {DType::i64, "<i8"},
    {DType::u8, "|u1"},
    {DType::boolean, "|b1"},
}};

std::string_view type_name(DType dtype) {
  for (const auto& [known, name] : kTypeNames) {
    if (dtype == known) return name;
  }
  throw Error("NumPy has no type " + to_string(dtype));
}

// IEEE half precision: a sign, 5 bits of exponent and 10 of fraction.
struct Half {
  uint16_t bits;

  explicit operator float() const {
    const int exponent = bits >> 10 & 31;
    const auto fraction = static_cast<float>(bits & 1023);
    float size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
    return bits >> 15 == 0 ? size : -size;
  }
};

template <class Stored, class Wide>
Array widened(const Shape& shape, std::string_view content) {
  Array array(dtype_of<Wide>(), shape);
  const char* next = content.data();
  for (Wide& value : array.as<Wide>()) {
    Stored stored;
    std::memcpy(&stored, std::exchange(next, next + sizeof stored), sizeof stored);
    value = static_cast<Wide>(stored);
  }
  return array;
}

[[noreturn]] void refuse_type(std::string_view type) {
  throw InputError(fmt::format("the type {:?} is not supported; save it as integers, floats or bool", type));
}

// A type's name is its byte order, its kind and its width: "<f4".
size_t width_of(std::string_view type) {
  if (type.size() != 3 || std::string_view("1248").find(type[2]) == std::string_view::npos) refuse_type(type);
  return type[2] - '0';
}

// Removes the first `count` characters from `text` and returns them.
std::string_view take(std::string_view& text, size_t count) {
  if (count > text.size()) throw InputError("its header is cut short");
  const std::string_view first = text.substr(0, count);
  text.remove_prefix(count);
  return first;
}

std::string_view take_header(std::string_view& content) {
  if (!content.starts_with(kMagic)) throw InputError("it is not a NumPy array");
  take(content, kMagic.size());
  const size_t length_bytes = take(content, 2)[0] == 1 ? 2 : 4;  // Version 2 widened the length.
  uint32_t length = 0;
  std::memcpy(&length, take(content, length_bytes).data(), length_bytes);
  return take(content, length);
}

// The value of `key`, from after the characters in `opening` up to the first of those in `closing`.
std::string_view field(std::string_view header, const std::string& key, const char* opening, const char* closing) {
  const std::string label = "'" + key + "':";
  const size_t position = header.find(label);
  if (position == std::string_view::npos) throw InputError("its header lacks " + key);
  take(header, position + label.size());
  take(header, header.find_first_not_of(opening));
  return take(header, header.find_first_of(closing));
}

Shape parse_shape(std::string_view text) {  // "3, 4", "3," or ""
  Shape shape;
  while (!text.empty()) {
    if (shape.size() == kMostAxes) throw InputError(fmt::format("it has more than {} axes", kMostAxes));
    const auto [end, status] = std::from_chars(text.begin(), text.end(), shape.emplace_back());
    if (status != std::errc{}) throw InputError("its shape is not a list of whole numbers");
    take(text, end - text.begin());
    take(text, std::min(text.size(), text.find_first_not_of(", ")));
  }
  return shape;
}

// `stored` has the right shape, but its first index varies fastest.
Array from_fortran_order(const Array& stored) {
  const Shape& shape = stored.shape();
  const size_t width = size_of(stored.dtype());
  Array result(stored.dtype(), shape);
  const int64_t count = stored.size();
  for (int64_t source = 0; source < count; ++source) {
    int64_t target = 0, rest = source;
    for (const int64_t extent : shape) {
      target = target * extent + rest % extent;
      rest /= extent;
    }
    std::memcpy(&result.bytes()[target * width], &stored.bytes()[source * width], width);
  }
  return result;
}

}  // namespace

std::string encode_npy(const Array& array) {
  if (array.dtype() == DType::bf16) return encode_npy(array.converted(DType::f32));
  std::string extents;
  for (const int64_t extent : array.shape()) extents += fmt::format("{}, ", extent);
  std::string text =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}), }}", type_name(array.dtype()), extents);
  const size_t unpadded = kMagic.size() + 4 + text.size() + 1;
  text += std::string(-unpadded % kAlignment, ' ') + '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(text.size()), static_cast<char>(text.size() >> 8)};
  return (std::string(kMagic) + version_and_length + text).append(as_text(array.bytes()));
}

Array parse_npy_elements(std::string_view type, const Shape& shape, std::string_view content) {
  const size_t width = width_of(type);
  expect_length(content.size(), width, shape);
  std::string swapped;
  if (type[0] == '>') {
    swapped = content;
    for (char* next = swapped.data(); next != swapped.data() + swapped.size(); next += width)
      std::reverse(next, next + width);
    content = swapped;
  }
  const std::string_view kind = type.substr(1);
  for (const auto& [dtype, name] : kTypeNames) {
    if (kind == name.substr(1)) return array_from_bytes(dtype, shape, content);
  }
  if (kind == "f2") return widened<Half, float>(shape, content);
  if (kind == "i1") return widened<int8_t, int32_t>(shape, content);
  if (kind == "i2") return widened<int16_t, int32_t>(shape, content);
  if (kind == "u2") return widened<uint16_t, int32_t>(shape, content);
  if (kind == "u4") return widened<uint32_t, int64_t>(shape, content);
  if (kind == "u8") return widened<uint64_t, double>(shape, content);
  refuse_type(type);
}

Shape parse_npy_shape(std::string_view start, size_t whole_length) {
  std::string_view rest = start;
  const std::string_view header = take_header(rest);
  const size_t header_length = start.size() - rest.size();
  if (whole_length < header_length) throw InputError("its header is cut short");
  Shape shape = parse_shape(field(header, "shape", " (", ")"));
  expect_length(whole_length - header_length, width_of(field(header, "descr", " '", "'")), shape);
  return shape;
}

Array parse_npy(std::string_view content) {
  const Shape shape = parse_npy_shape(content, content.size());
  const std::string_view header = take_header(content);
  Array array = parse_npy_elements(field(header, "descr", " '", "'"), shape, content);
  if (field(header, "fortran_order", " ", " ,}") == "True") return from_fortran_order(array);
  return array;
}

}  // namespace bricks
