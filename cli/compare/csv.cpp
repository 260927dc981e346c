#include "cli/compare/csv.h"

#include <csv.h>
#include <fmt/core.h>

#include <cmath>

namespace bricks {
namespace {

std::string cell_text(double number) { return std::isfinite(number) ? fmt::format("{:.15g}", number) : ""; }

std::string cell_text(std::string text) {
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first != std::string::npos && text.find_first_of("=+-@") == first) text.insert(text.begin(), '\'');
  std::string quoted(csv_write(nullptr, 0, text.data(), text.size()), '\0');
  csv_write(quoted.data(), quoted.size(), text.data(), text.size());
  return quoted;
}

}  // namespace

std::vector<std::vector<std::string>> parse_csv(std::string_view text, char delimiter) {
  using Lines = std::vector<std::vector<std::string>>;
  const auto end_cell = [](void* cell, size_t size, void* lines) {
    static_cast<Lines*>(lines)->back().emplace_back(size == 0 ? "" : static_cast<const char*>(cell), size);
  };
  const auto end_line = [](int, void* lines) { static_cast<Lines*>(lines)->emplace_back(); };

  std::string content;
  for (const char letter : text.substr(text.starts_with("\uFEFF") ? 3 : 0)) {
    content += letter;
    if (content.ends_with("\u00A0")) content.replace(content.size() - 2, 2, " ");  // A no-break space.
  }
  if (content.find('\n') != std::string::npos) std::erase(content, '\r');  // The parser counts CRLF as two lines.
  Lines lines(1);
  csv_parser parser{};
  csv_init(&parser, CSV_REPALL_NL);
  csv_set_delim(&parser, delimiter);
  csv_parse(&parser, content.data(), content.size(), end_cell, end_line, &lines);
  csv_fini(&parser, end_cell, end_line, &lines);
  csv_free(&parser);
  lines.pop_back();
  return lines;
}

std::string csv_text(const std::vector<CsvRow>& rows) {
  std::string text;
  for (const CsvRow& row : rows) {
    for (const auto& cell : row) {
      text += std::visit([](const auto& value) { return cell_text(value); }, cell);
      text += &cell == &row.back() ? '\n' : ',';
    }
  }
  return text;
}

}  // namespace bricks
