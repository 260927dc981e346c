#pragma once

#include <filesystem>
#include <set>

#include "tensor/array.h"

namespace bricks {

// Writes what numpy.savez_compressed would, and replaces the file atomically. NumPy has no bf16: it is stored as f32.
void write_npz(const std::filesystem::path& path, const NamedArrays& arrays);

// Reads the output of numpy.savez or numpy.savez_compressed; arrays in Fortran order come back row-major.
// Numbers of a type that DType lacks are widened, such as float16 to f32. Given `only`, other arrays are left unread.
// Throws InputError, naming the file, if it is missing or damaged, holds something else than numbers, or unpacks to
// more than a quarter of the free memory.
NamedArrays read_npz(const std::filesystem::path& path, const std::set<std::string>& only = {});
// The same, without unpacking the elements.
std::map<std::string, Shape> read_npz_shapes(const std::filesystem::path& path, const std::set<std::string>& only);

}  // namespace bricks
