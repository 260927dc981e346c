#pragma once

#include <string>
#include <string_view>

// What tokenizers ask of Unicode, answered by utf8proc.
namespace bricks::unicode {

std::u32string decode(std::string_view utf8);  // Throws InputError if it is not UTF-8.
std::string encode(std::u32string_view text);

std::u32string composed(std::u32string_view text);         // NFC
std::u32string without_accents(std::u32string_view text);  // NFD, less the non-spacing marks.
std::u32string lower_case(std::u32string_view text);       // Character by character.

bool is_letter(char32_t character);
bool is_number(char32_t character);
bool is_space(char32_t character);
bool is_punctuation(char32_t character);  // With ASCII's symbols, as BERT has it.
bool is_invisible(char32_t character);    // Control, format and private-use characters, but for tabs and line ends.
bool is_ideograph(char32_t character);    // The Chinese characters that BERT knows of.

}  // namespace bricks::unicode
