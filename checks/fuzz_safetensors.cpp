// Any bytes are either refused as bad input or give arrays that are no larger than the file can account for.
#include "checks/fuzzing.h"
#include "tensor/io/safetensors.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace bricks;
  Safetensors file;
  try {
    file = read_safetensors(as_file({data, size}));
  } catch (const InputError&) {
    return 0;
  }
  size_t elements = 0;
  for (const auto& [name, array] : file.arrays) elements += array.floats().size();
  if (elements > size) std::abort();
  return 0;
}
