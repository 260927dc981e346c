// Any bytes are either refused as bad input or give an array that survives being written and read again.
#include "checks/fuzzing.h"
#include "tensor/io/npy.h"
#include "tensor/io/npz.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace bricks;
  const std::string_view content(data, size);
  NamedArrays arrays;
  try {
    arrays = content.starts_with("PK") ? read_npz(as_file(content)) : NamedArrays{{"", parse_npy(content)}};
  } catch (const InputError&) {
    return 0;
  }
  for (const auto& [name, array] : arrays) {
    if (parse_npy(encode_npy(array)) != array || std::ssize(array.floats()) != array.size()) std::abort();
  }
  return 0;
}
