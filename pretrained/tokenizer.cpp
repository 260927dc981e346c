#include "pretrained/tokenizer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "pretrained/unicode.h"
#include "tensor/error.h"

namespace bricks {
namespace {

using Json = nlohmann::json;
using Ids = std::vector<int32_t>;
using Text = std::u32string;
using TextView = std::u32string_view;

int32_t id_from(const Json& number) {
  if (!number.is_number_unsigned() || number > 1 << 24)
    throw InputError("a token's id is not a whole number of at most 2^24");
  return number;
}

class Vocabulary {
 public:
  explicit Vocabulary(const Json& tokens) {
    for (const auto& [token, id] : tokens.get_ref<const Json::object_t&>())
      size_ = std::max(size_, 1 + (ids_[token] = id_from(id)));
  }

  bool contains(const std::string& token) const { return ids_.contains(token); }
  int32_t operator[](const std::string& token) const {
    if (!contains(token)) throw InputError(fmt::format("its vocabulary lacks the token \"{}\"", token));
    return ids_.at(token);
  }
  int32_t size() const { return size_; }

 private:
  std::unordered_map<std::string, int32_t> ids_;
  int32_t size_ = 0;
};

// How one family of tokenizers cleans text, cuts it into words, and spells a word.
class Speller {
 public:
  virtual ~Speller() = default;
  virtual Text normalize(TextView text) const = 0;
  virtual size_t word_length(TextView text) const = 0;  // Of the word at the start, where no space is.
  virtual void spell(TextView word, Ids& ids) const = 0;
};

template <class Predicate>
size_t run_length(TextView text, const Predicate& belongs) {
  return std::ranges::find_if_not(text, belongs) - text.begin();
}

// CLIP: a word starts as its UTF-8 bytes, and neighbours merge in the order in which the merges were learned.
class BytePairs final : public Speller {
 public:
  BytePairs(const Json& model, const Vocabulary& vocabulary) {
    int32_t rank = 0;
    for (const Json& merge : model.at("merges").get_ref<const Json::array_t&>()) {
      const auto [left, right] = halves(merge);
      merges_[{vocabulary[left], vocabulary[right]}] = {rank++, vocabulary[left + right]};
    }
    // The vocabulary writes each byte as a visible character: its own in Latin-1, or else the next from U+0100.
    char32_t spare = 0x100;
    for (char32_t byte = 0; byte < 256; ++byte) {
      const bool is_visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
      const std::string token = unicode::encode(Text(1, is_visible ? byte : spare++));
      inner_[byte] = vocabulary[token];
      last_[byte] = vocabulary[token + "</w>"];
    }
  }

  Text normalize(TextView text) const override { return unicode::lower_case(unicode::composed(text)); }

  size_t word_length(TextView text) const override {
    for (const TextView word :
         {U"'s", U"'t", U"'re", U"'ve", U"'m", U"'ll", U"'d", U"<|startoftext|>", U"<|endoftext|>"}) {
      if (text.starts_with(word)) return word.size();
    }
    if (unicode::is_number(text[0])) return 1;
    if (unicode::is_letter(text[0])) return run_length(text, unicode::is_letter);
    return run_length(text, [](char32_t character) {
      return !unicode::is_space(character) && !unicode::is_letter(character) && !unicode::is_number(character);
    });
  }

  void spell(TextView word, Ids& ids) const override {
    if (word.ends_with(U"oftext|>")) {  // Typed in capitals, it is no token, and is spelt as three words.
      for (const TextView part : {word.substr(0, 2), word.substr(2, word.size() - 4), word.substr(word.size() - 2)})
        spell(part, ids);
      return;
    }
    const std::string bytes = unicode::encode(word);
    Ids parts;
    for (const uint8_t byte : bytes) parts.push_back(parts.size() + 1 < bytes.size() ? inner_[byte] : last_[byte]);
    const auto merge_at = [&](size_t left) {
      const auto found = left + 1 < parts.size() ? merges_.find({parts[left], parts[left + 1]}) : merges_.end();
      return found == merges_.end() ? Merge{} : found->second;
    };
    std::vector<Merge> offers(parts.size());  // Of each part with the next.
    for (size_t left = 0; left < parts.size(); ++left) offers[left] = merge_at(left);
    while (true) {
      const auto best = std::ranges::min_element(offers, {}, &Merge::rank) - offers.begin();
      if (offers[best].rank == Merge{}.rank) break;
      parts[best] = offers[best].result;
      parts.erase(parts.begin() + best + 1);
      offers.erase(offers.begin() + best + 1);
      offers[best] = merge_at(best);
      if (best > 0) offers[best - 1] = merge_at(best - 1);
    }
    ids.insert(ids.end(), parts.begin(), parts.end());
  }

 private:
  struct Merge {
    int32_t rank = std::numeric_limits<int32_t>::max(), result = 0;
  };

  // Files have ["a", "b"] or "a b".
  static std::pair<std::string, std::string> halves(const Json& merge) {
    if (merge.is_array()) return {merge.at(0).get<std::string>(), merge.at(1).get<std::string>()};
    const auto both = merge.get<std::string>();
    return {both.substr(0, both.find(' ')), both.substr(both.find(' ') + 1)};
  }

  std::array<int32_t, 256> inner_{}, last_{};  // The id of a byte inside a word, and at its end.
  std::map<std::pair<int32_t, int32_t>, Merge> merges_;
};

// BERT: the longest known piece first. A word that cannot be spelt is one unknown token.
class WordPieces final : public Speller {
 public:
  WordPieces(const Json& model, const Json& normalizer, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary),
        unknown_(vocabulary[model.at("unk_token").get<std::string>()]),
        prefix_(model.at("continuing_subword_prefix").get<std::string>()),
        longest_word_(std::min(id_from(model.at("max_input_chars_per_word")), 1000)),
        cleans_(normalizer.at("clean_text")),
        parts_ideographs_(normalizer.at("handle_chinese_chars")),
        lowers_(normalizer.at("lowercase")),
        strips_(normalizer.at("strip_accents").is_null() ? lowers_ : normalizer.at("strip_accents").get<bool>()) {}

  Text normalize(TextView text) const override {
    Text result;
    for (const char32_t character : text) {
      if (cleans_ && (unicode::is_invisible(character) || character == U'\uFFFD')) continue;
      result += parts_ideographs_ && unicode::is_ideograph(character) ? Text{' ', character, ' '} : Text{character};
    }
    if (strips_) result = unicode::without_accents(result);
    return lowers_ ? unicode::lower_case(result) : result;
  }

  size_t word_length(TextView text) const override {
    const auto is_inside = [](char32_t character) {
      return !unicode::is_space(character) && !unicode::is_punctuation(character);
    };
    return std::max<size_t>(1, run_length(text, is_inside));
  }

  void spell(TextView word, Ids& ids) const override {
    if (word.size() > longest_word_) return ids.push_back(unknown_);
    Ids pieces;
    while (!word.empty()) {
      size_t length = word.size();
      const auto piece = [&] { return (pieces.empty() ? "" : prefix_) + unicode::encode(word.substr(0, length)); };
      while (length > 0 && !vocabulary_.contains(piece())) --length;
      if (length == 0) return ids.push_back(unknown_);
      pieces.push_back(vocabulary_[piece()]);
      word.remove_prefix(length);
    }
    ids.insert(ids.end(), pieces.begin(), pieces.end());
  }

 private:
  Vocabulary vocabulary_;
  int32_t unknown_;
  std::string prefix_;
  size_t longest_word_;
  bool cleans_, parts_ideographs_, lowers_, strips_;
};

// Tokens such as [SEP] that are never cut, by their text.
using WholeTokens = std::map<Text, int32_t>;

// Appends the ids of the whole tokens in `text`, and passes what lies around them to `plain`.
void split_at(const WholeTokens& tokens, TextView text, Ids& ids, const std::function<void(TextView)>& plain) {
  size_t start = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    // Backwards, a longer token comes before its own prefix.
    const auto found = std::find_if(tokens.rbegin(), tokens.rend(),
                                    [&](const auto& token) { return text.substr(at).starts_with(token.first); });
    if (at < start || found == tokens.rend()) continue;
    plain(text.substr(start, at - start));
    ids.push_back(found->second);
    start = at + found->first.size();
  }
  plain(text.substr(start));
}

Text checked(std::string_view text) {
  if (text.size() <= Tokenizer::kLongestText) return unicode::decode(text);
  throw InputError(
      fmt::format("the text has {} bytes, and the limit is {}. Shorten it.", text.size(), Tokenizer::kLongestText));
}

}  // namespace

struct Tokenizer::Rules {
  std::unique_ptr<Speller> speller;
  WholeTokens as_typed, once_normalized;
  int32_t start = 0, end = 0, size = 0;

  explicit Rules(const Json& file) {
    const Json& model = file.at("model");
    const Vocabulary vocabulary(model.at("vocab"));
    if (model.contains("merges") && model.at("end_of_word_suffix") == "</w>") {
      speller = std::make_unique<BytePairs>(model, vocabulary);
      start = vocabulary["<|startoftext|>"];
      end = vocabulary["<|endoftext|>"];
    } else if (model.contains("max_input_chars_per_word")) {
      speller = std::make_unique<WordPieces>(model, file.at("normalizer"), vocabulary);
      start = vocabulary["[CLS]"];
      end = vocabulary["[SEP]"];
    } else {
      throw InputError("it is neither CLIP's byte-pair tokenizer nor BERT's WordPiece");
    }
    size = vocabulary.size();
    for (const Json& token : file.at("added_tokens")) {
      const Text typed = unicode::decode(token.at("content").get<std::string>());
      const bool is_normalized = token.at("normalized");
      const Text text = is_normalized ? speller->normalize(typed) : typed;
      const int32_t id = id_from(token.at("id"));
      if (!text.empty()) (is_normalized ? once_normalized : as_typed)[text] = id;
      size = std::max(size, id + 1);
    }
  }
};

Tokenizer::Tokenizer(std::string_view json) {
  try {
    rules_ = std::make_shared<Rules>(Json::parse(json));
  } catch (const Json::exception& error) {
    throw InputError(error.what());
  }
}

void Tokenizer::expect_readable(std::string_view text) { checked(text); }

std::vector<int32_t> Tokenizer::operator()(std::string_view text, int64_t limit) const {
  const Speller& speller = *rules_->speller;
  Ids ids = {rules_->start};
  const auto spell_words = [&](TextView rest) {
    while (true) {
      rest.remove_prefix(run_length(rest, unicode::is_space));
      if (rest.empty()) return;
      const size_t length = speller.word_length(rest);
      speller.spell(rest.substr(0, length), ids);
      rest.remove_prefix(length);
    }
  };
  split_at(rules_->as_typed, checked(text), ids,
           [&](TextView typed) { split_at(rules_->once_normalized, speller.normalize(typed), ids, spell_words); });
  ids.resize(std::clamp<int64_t>(limit - 1, 1, std::ssize(ids)));
  ids.push_back(rules_->end);
  return ids;
}

int64_t Tokenizer::vocabulary_size() const { return rules_->size; }

}  // namespace bricks
