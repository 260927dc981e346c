// Any bytes, as a text or as a tokenizer.json, are either refused as bad input or give valid ids.
#include <algorithm>
#include <cstdlib>

#include "pretrained/tokenizer.h"
#include "tensor/io/files.h"

namespace bricks {
namespace {

void check_ids(const Tokenizer& tokenizer, std::string_view text) {
  constexpr int64_t kLimit = 32;
  const std::vector<int32_t> ids = tokenizer(text, kLimit);
  const auto is_known = [&](int32_t id) { return id >= 0 && id < tokenizer.vocabulary_size(); };
  if (ids.size() < 2 || std::ssize(ids) > kLimit || !std::all_of(ids.begin(), ids.end(), is_known)) std::abort();
}

}  // namespace
}  // namespace bricks

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace bricks;
  static const Tokenizer word_pieces(read_file("tests/data/pretrained/bert/tokenizer.json")),
      byte_pairs(read_file("tests/data/pretrained/xclip/tokenizer.json"));
  static const std::string sample = read_file("checks/seeds/tokenizer/text.txt");
  const std::string_view content(data, size);
  try {
    if (content.starts_with('{')) {
      check_ids(Tokenizer(content), sample);
    } else {
      check_ids(word_pieces, content);
      check_ids(byte_pairs, content);
    }
  } catch (const InputError&) {
  }
  return 0;
}
