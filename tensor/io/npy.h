#pragma once

#include <string_view>

#include "tensor/array.h"

// NumPy's format for one array; an .npz is a zip archive of these.
namespace bricks {

// NumPy has no bf16: it is stored as f32.
std::string encode_npy(const Array& array);

// Numbers of a type that DType lacks are widened. Throws InputError if the content is damaged or is not numbers.
Array parse_npy(std::string_view content);
// The same for bare elements of a type as NumPy names it, such as "<f2".
Array parse_npy_elements(std::string_view type, const Shape& shape, std::string_view content);

// From the header alone, which `start` holds. Throws InputError unless the header accounts for `whole_length` bytes.
Shape parse_npy_shape(std::string_view start, size_t whole_length);

}  // namespace bricks
