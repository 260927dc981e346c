#include "cli/report/page.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/report/html.h"
#include "tensor/io/embedded.h"
#include "tensor/io/files.h"

namespace bricks {
namespace {

constexpr size_t kWidestHeading = 60;  // In a terminal. A longer one gets a line of its own.

std::string figure_html(const Figure& figure) {
  return fmt::format("<div class='card'>{}{}{}</div>", text_element("span", figure.label),
                     text_element("strong", figure.value), text_element("small", figure.note));
}

std::string setting_html(const std::pair<std::string, std::string>& setting) {
  return fmt::format("<tr><th>{}</th><td>{}</td></tr>", escape_html(setting.first), escape_html(setting.second));
}

std::string table_html(const Table& table) {
  std::string rows = "<tr>";
  for (const std::string& column : table.columns) rows += fmt::format("<th>{}</th>", escape_html(column));
  for (const std::vector<std::string>& row : table.rows) {
    rows += "</tr>\n<tr>";
    for (const std::string& cell : row) {
      rows += fmt::format("<{0}>{1}</{0}>", &cell == row.data() ? "th" : "td", escape_html(cell));
    }
  }
  return fmt::format("<figure class='card'>{}<div><table>{}</tr></table></div>{}</figure>",
                     text_element("h3", table.title), rows, text_element("figcaption", table.caption));
}

template <class Item>
std::string section(std::string_view opening, const std::vector<Item>& items, std::string (*item_html)(const Item&),
                    std::string_view closing = "</div>") {
  if (items.empty()) return "";
  std::string html(opening);
  for (const Item& item : items) html += "\n" + item_html(item);
  return html.append(closing) + "\n";
}

}  // namespace

std::string printable(std::string text) {
  for (char& letter : text) letter = std::iscntrl(static_cast<unsigned char>(letter)) != 0 ? ' ' : letter;
  return text;
}

std::string table_text(const Table& table) {
  std::vector<std::vector<std::string>> rows = table.rows;
  rows.insert(rows.begin(), table.columns);
  std::vector<size_t> widths(table.columns.size());
  for (const auto& row : rows) {
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  widths[0] = std::min(widths[0], kWidestHeading);
  std::string text = printable(table.title) + "\n";
  for (auto& row : rows) {
    std::ranges::transform(row, row.begin(), printable);
    if (row[0].size() > widths[0]) text += "  " + std::exchange(row[0], "") + "\n";
    text += fmt::format("  {:<{}}", row[0], widths[0]);
    for (size_t column = 1; column < row.size(); ++column) text += fmt::format("  {:>{}}", row[column], widths[column]);
    text += "\n";
  }
  return text + "\n";
}

std::string page_html(const Page& page) {
  return fmt::format(
      "<!DOCTYPE html>\n<html lang='en'>\n<head>\n<meta charset='utf-8'>\n"
      "<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
      "<title>{}</title>\n<style>\n{}</style>\n</head>\n"
      "<body>\n<header>{}{}</header>\n{}{}{}{}{}<script>\n{}</script>\n</body>\n</html>\n",
      escape_html(page.title), embedded_file("cli/report/page.css"), text_element("h1", page.title),
      text_element("p", page.subtitle), section("<div class='figures'>", page.figures, figure_html),
      section("<h2>Charts</h2><div class='charts'>", page.charts, chart_html),
      section("<h2>Tables</h2><div class='tables'>", page.tables, table_html),
      section("<h2>Animations</h2><div class='animations'>", page.animations, animation_html),
      section("<h2>Settings</h2><div class='card settings'><table>", page.settings, setting_html, "</table></div>"),
      embedded_file("cli/report/player.js"));
}

void write_page(const std::filesystem::path& path, const Page& page) { write_atomically(path, page_html(page)); }

}  // namespace bricks
