#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "cli/report/animation.h"
#include "cli/report/chart.h"

namespace bricks {

// A headline figure, such as {"Evaluation return", "312", "mean of 10 episodes"}.
struct Figure {
  std::string label;
  std::string value;
  std::string note = {};
};

// The first cell of a row is its heading. A cell may have several lines.
struct Table {
  std::string title;
  std::vector<std::string> columns;
  std::vector<std::vector<std::string>> rows = {};
  std::string caption = {};
};

// For a terminal. Names and prompts come from files, so control characters become spaces.
std::string printable(std::string text);
std::string table_text(const Table& table);

// What a report shows, from top to bottom; empty parts are left out. Every string is plain text, never markup.
struct Page {
  std::string title;
  std::string subtitle = {};
  std::vector<Figure> figures = {};
  std::vector<Chart> charts = {};
  std::vector<Table> tables = {};
  std::vector<Animation> animations = {};
  std::vector<std::pair<std::string, std::string>> settings = {};  // Name and value.
};

// One HTML document that refers to no other file and no network.
std::string page_html(const Page& page);
void write_page(const std::filesystem::path& path, const Page& page);  // Replaces the file atomically.

}  // namespace bricks
