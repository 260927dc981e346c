#include "pretrained/unicode.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "tensor/error.h"

namespace bricks::unicode {
namespace {

const uint8_t* bytes_of(std::string_view text) { return reinterpret_cast<const uint8_t*>(text.data()); }

// "Lu", "Nd", ...
std::string_view category(char32_t character) { return utf8proc_category_string(static_cast<int32_t>(character)); }

std::u32string normalized(std::u32string_view text, utf8proc_option_t form) {
  const std::string utf8 = encode(text);
  uint8_t* result = nullptr;
  const auto size =
      utf8proc_map(bytes_of(utf8), std::ssize(utf8), &result, static_cast<utf8proc_option_t>(UTF8PROC_STABLE | form));
  if (size < 0) throw Error(fmt::format("cannot normalise the text: {}", utf8proc_errmsg(size)));
  const std::unique_ptr<uint8_t, void (*)(void*)> owner(result, std::free);
  return decode({reinterpret_cast<const char*>(result), static_cast<size_t>(size)});
}

}  // namespace

std::u32string decode(std::string_view utf8) {
  std::u32string text;
  for (int64_t at = 0; at < std::ssize(utf8);) {
    int32_t character = 0;
    const auto length = utf8proc_iterate(bytes_of(utf8) + at, std::ssize(utf8) - at, &character);
    if (length < 0)
      throw InputError(fmt::format("the text is not UTF-8 at byte {}. Save or type it as UTF-8.", at + 1));
    text.push_back(character);
    at += length;
  }
  return text;
}

std::string encode(std::u32string_view text) {
  std::string utf8;
  for (const char32_t character : text) {
    std::array<uint8_t, 4> bytes{};
    utf8.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(static_cast<int32_t>(character), bytes.data()));
  }
  return utf8;
}

std::u32string composed(std::u32string_view text) { return normalized(text, UTF8PROC_COMPOSE); }

std::u32string without_accents(std::u32string_view text) {
  std::u32string result = normalized(text, UTF8PROC_DECOMPOSE);
  std::erase_if(result, [](char32_t character) { return category(character) == "Mn"; });
  return result;
}

std::u32string lower_case(std::u32string_view text) {
  std::u32string result;
  for (const char32_t character : text) {
    result.push_back(utf8proc_tolower(static_cast<int32_t>(character)));
    if (character == U'\u0130') result.push_back(U'\u0307');  // The one capital that becomes two: the dotted I.
  }
  return result;
}

bool is_letter(char32_t character) { return category(character)[0] == 'L'; }

bool is_number(char32_t character) { return category(character)[0] == 'N'; }

bool is_space(char32_t character) {
  return category(character)[0] == 'Z' || (character >= '\t' && character <= '\r') || character == 0x85;
}

bool is_punctuation(char32_t character) {
  return category(character)[0] == 'P' || (character < 0x80 && category(character)[0] == 'S');
}

bool is_invisible(char32_t character) {
  return category(character)[0] == 'C' && category(character) != "Cn" && character != '\t' && character != '\n' &&
         character != '\r';
}

bool is_ideograph(char32_t character) {
  constexpr std::array<std::array<char32_t, 2>, 7> kBlocks = {{{0x3400, 0x4DBF},
                                                               {0x4E00, 0x9FFF},
                                                               {0xF900, 0xFAFF},
                                                               {0x20000, 0x2A6DF},
                                                               {0x2A700, 0x2B81F},
                                                               {0x2B920, 0x2CEAF},
                                                               {0x2F800, 0x2FA1F}}};
  return std::ranges::any_of(kBlocks,
                             [&](const auto& block) { return character >= block[0] && character <= block[1]; });
}

}  // namespace bricks::unicode
