#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

namespace bricks {

// Text to token ids, as Hugging Face's CLIP (byte pairs) and BERT (WordPiece) tokenizers give them.
class Tokenizer {
 public:
  static constexpr size_t kLongestText = 20'000;  // Bytes.

  // From the content of a tokenizer.json. Throws InputError if it is damaged or of another kind.
  explicit Tokenizer(std::string_view json);

  static void expect_readable(std::string_view text);  // Throws InputError unless it is UTF-8 within kLongestText.

  // The start token, the text's tokens and the end token: at most `limit` (2 or more), so a long text loses its tail.
  // Throws as expect_readable() does.
  std::vector<int32_t> operator()(std::string_view text, int64_t limit) const;

  int64_t vocabulary_size() const;  // Every id is below it.

 private:
  struct Rules;
  std::shared_ptr<const Rules> rules_;
};

}  // namespace bricks
