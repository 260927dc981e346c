// Published learning curves, from CSV files as scripts and spreadsheets save them.
#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>

#include "cli/compare/csv.h"
#include "cli/compare/groups.h"
#include "tensor/error.h"
#include "tensor/io/files.h"

namespace bricks {
namespace {

using Line = std::vector<std::string>;

constexpr size_t kLargestFile = 64 << 20;

enum Column : uint8_t { kMethod, kTask, kSeed, kStep, kReturn, kColumnCount };
const std::array<std::string, kColumnCount> kColumnNames{"method", "task", "seed", "env_step", "return"};

class Sheet {
 public:
  // The header is the first line that has all the columns, and it also settles the delimiter.
  explicit Sheet(const std::filesystem::path& path) : path_(path.string()) {
    const std::string content = read_file(path, kLargestFile);
    for (const char delimiter : {',', ';', '\t'}) {
      lines_ = parse_csv(content, delimiter);
      has_decimal_commas_ = delimiter != ',';
      for (; line_ < lines_.size(); ++line_) {
        if (find_columns(lines_[line_])) return;
      }
      line_ = 0;
    }
    throw InputError(fmt::format(
        "{} has no header with the columns method, task, seed, env_step and return. Add it, and save as UTF-8 CSV.",
        path_));
  }

  bool next_row() {
    while (++line_ < lines_.size()) {
      if (!std::ranges::all_of(lines_[line_], &std::string::empty)) return true;
    }
    return false;
  }

  const std::string& cell(Column column) const {
    const Line& line = lines_[line_];
    const bool overflows = line.size() > width_ && !line[width_].empty();
    if (overflows || positions_[column] >= line.size()) {
      refuse(fmt::format("it has {} cells and the header has {}", line.size(), width_));
    }
    return line[positions_[column]];
  }

  const std::string& text(Column column) const {
    if (cell(column).empty()) refuse(fmt::format("{} is empty; fill it in on every row", kColumnNames[column]));
    return cell(column);
  }

  double step() const {
    const double value = number(kStep);
    const bool may_be_grouped =
        fnmatch("*[.,][0-9][0-9][0-9]", cell(kStep).c_str(), 0) == 0 && value < 1000 && value > 0;
    if (!(value >= 0 && value < 1e15) || value != std::floor(value) || may_be_grouped) refuse_number(kStep);
    return value;
  }

  double value() const {
    const std::string word = identifier(cell(kReturn));
    return word.empty() || word == "na" || word == "n/a" || word == "#n/a" ? NAN : number(kReturn);
  }

  [[noreturn]] void refuse(const std::string& problem) const {
    throw InputError(fmt::format("row {} of {}: {}.", line_ + 1, path_, problem));
  }

 private:
  bool find_columns(Line header) {
    std::ranges::transform(header, header.begin(), identifier);
    width_ = header.size();
    for (size_t column = 0; column < kColumnCount; ++column) {
      positions_[column] = std::ranges::find(header, kColumnNames[column]) - header.begin();
      if (positions_[column] == width_) return false;
    }
    return true;
  }

  double number(Column column) const {
    std::string digits = cell(column);
    if (has_decimal_commas_) std::ranges::replace(digits, ',', '.');
    double value = 0;
    const auto [end, problem] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (problem != std::errc() || end != digits.data() + digits.size()) refuse_number(column);
    return value;
  }

  [[noreturn]] void refuse_number(Column column) const {
    refuse(fmt::format("{} cannot be {:?}; write a plain number such as {}, with no thousands separators",
                       kColumnNames[column], cell(column), column == kStep ? "30000" : "812.5"));
  }

  std::string path_;
  std::vector<Line> lines_;
  size_t line_ = 0, width_ = 0;
  std::array<size_t, kColumnCount> positions_{};
  bool has_decimal_commas_ = false;
};

}  // namespace

std::string identifier(std::string text) {
  for (char& letter : text) {
    letter = letter == ' ' || letter == '-' ? '_' : static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  }
  return text;
}

std::vector<Group> read_published(const std::filesystem::path& path) {
  struct Points {
    std::vector<double> steps, values;
  };
  std::map<std::pair<std::string, std::string>, std::map<std::string, Points>> curves;  // By task and method, and seed.
  for (Sheet sheet(path); sheet.next_row();) {
    const double step = sheet.step(), value = sheet.value();
    if (!std::isfinite(value)) continue;
    Points& points = curves[{identifier(sheet.text(kTask)), sheet.text(kMethod)}][sheet.text(kSeed)];
    points.steps.push_back(step);
    points.values.push_back(value);
  }
  std::vector<Group> groups;
  for (const auto& [key, seeds] : curves) {
    Group& group = groups.emplace_back(Group{.task = key.first, .agent = key.second, .is_published = true});
    for (const auto& [seed, points] : seeds) {
      group.runs.emplace_back(points.steps, points.values);
      group.seeds.push_back(seed);
    }
  }
  return groups;
}

}  // namespace bricks
