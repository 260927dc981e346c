#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "cli/compare/study.h"

namespace bricks {
namespace {

constexpr const char* kNothing = "-";

std::string metric_name(const Study& study) { return study.metric == "eval/score" ? "Return" : study.metric; }

// It has learnt from recorded episodes alone, and so has one value and no curve.
bool is_offline(const Group& group) { return !group.is_published && group.budget == 0; }

bool has_curves(const Study& study, const std::string& task) {
  return std::ranges::any_of(study.groups,
                             [&](const Group& group) { return group.task == task && !is_offline(group); });
}

// "746 ± 4", "0.612 ± 0.031"; with "(2 runs)" if some of the group's runs do not reach the step.
std::string estimate_text(const Estimate& estimate, const Group& group, int most_decimals = 8) {
  if (estimate.runs == 0) return kNothing;
  const double size = std::fmax(std::abs(estimate.mean), estimate.margin);
  const int decimals = size == 0 ? 0 : std::clamp(2 - static_cast<int>(std::floor(std::log10(size))), 0, most_decimals);
  std::string text = fmt::format("{:.{}f}", estimate.mean, decimals);
  if (estimate.runs > 1) text += fmt::format(" ± {:.{}f}", estimate.margin, decimals);
  if (estimate.runs < std::ssize(group.runs)) {
    text += fmt::format(" ({} run{})", estimate.runs, estimate.runs == 1 ? "" : "s");
  }
  return text;
}

void drop_empty_columns(Table& table) {
  for (int column = static_cast<int>(table.columns.size()) - 1; column > 0; --column) {
    if (std::ranges::any_of(table.rows, [&](const auto& row) { return row[column] != kNothing; })) continue;
    table.columns.erase(table.columns.begin() + column);
    for (auto& row : table.rows) row.erase(row.begin() + column);
  }
}

Curve mean_curve(const Group& group, double horizon) {
  Curve curve{.label = group.name(), .x = {}, .y = {}};
  const bool is_level = is_offline(group);
  for (double step : is_level ? std::vector{0.0, horizon} : all_steps(group.runs)) {
    step = std::min(step, horizon);
    const Estimate value = mean_value(group.runs, is_level ? 0 : step);
    curve.x.push_back(step);
    curve.y.push_back(value.mean);
    curve.low.push_back(value.mean - value.margin);
    curve.high.push_back(value.mean + value.margin);
    if (step >= horizon) break;
  }
  return curve;
}

// A curve's colour follows from its place in the chart. Every method has the same place in all charts of one kind.
class ChartFamily {
 public:
  // Transfers are drawn against the plain runs from scratch.
  ChartFamily(const Study& study, bool of_transfers) : study_(study) {
    for (const Group& group : study.groups) {
      if (of_transfers ? !group.source.empty() || group.variant.empty() : group.source.empty()) {
        places_.insert(place_of(group));
      }
    }
  }

  Chart chart(const std::string& source, const std::string& task) const {
    Chart chart{.title = source.empty() ? task : source + " to " + task,
                .curves = std::vector<Curve>(places_.size()),
                .x_label = "simulator steps"};
    double horizon = 0, last_step = 0;
    for (const Group& group : study_.groups) {
      if (group.task != task) continue;
      const double end = all_steps(group.runs).back();
      horizon = std::max(horizon, std::min(group.budget, end));  // A published curve has no budget.
      last_step = std::max(last_step, end);
    }
    if (horizon == 0) horizon = last_step;
    for (const Group& group : study_.groups) {
      const auto place = places_.find(place_of(group));
      if (group.task != task || place == places_.end() || !(group.source.empty() || group.source == source)) continue;
      chart.curves[std::distance(places_.begin(), place)] = mean_curve(group, horizon);
    }
    return chart;
  }

 private:
  using Place = std::tuple<bool, bool, std::string, std::string>;
  static Place place_of(const Group& group) {
    return {group.is_published, group.source.empty(), group.variant, group.agent};
  }

  const Study& study_;
  std::set<Place> places_;
};

std::vector<Chart> charts(const Study& study) {
  std::set<std::pair<std::string, std::string>> routes;
  for (const Group& group : study.groups) {
    if (!group.is_published && has_curves(study, group.task)) routes.emplace(group.source, group.task);
  }
  const ChartFamily scratch(study, false), transfers(study, true);
  std::vector<Chart> drawn;
  drawn.reserve(routes.size());
  for (const auto& [source, task] : routes) drawn.push_back((source.empty() ? scratch : transfers).chart(source, task));
  return drawn;
}

// At step 0 there is no area, and only runs that learn offline have anything to show.
Table matrix_table(const Study& study, double step) {
  Table table{.title = "Source by target, offline", .columns = study.tasks(), .caption = metric_name(study) + "."};
  if (step > 0) {
    table.title = fmt::format("Source by target at {} steps", short_number(step));
    table.caption = fmt::format("{} above, AUC below. Steps on the source are not counted.", metric_name(study));
  }
  table.columns.insert(table.columns.begin(), "Method and source");
  for (const MatrixRow& source : transfer_matrix(study)) {
    std::vector<std::string> row{source.name};
    for (const Group* group : source.targets) {
      const bool is_known = group && mean_value(group->runs, step).runs > 0 && (step > 0 || is_offline(*group));
      row.push_back(is_known ? estimate_text(mean_value(group->runs, step), *group) : kNothing);
      if (is_known && step > 0) row.back() += "\n" + estimate_text(mean_area(group->runs, step), *group);
    }
    if (std::ranges::count(row, kNothing) < std::ssize(source.targets)) table.rows.push_back(std::move(row));
  }
  drop_empty_columns(table);
  return table;
}

std::string hours_text(double hours) {
  return hours > 0 ? fmt::format("{:.{}f}", hours, hours < 0.1 ? 4 : 2) : kNothing;
}

Table final_table(const Study& study) {
  Table table{.title = "At the end of training",
              .columns = {"Method", "Task", "Runs", "Steps", metric_name(study), "Score (paper)", "Score (measured)",
                          "Hours", "Source's hours"},
              .caption = "Hours are those of one run. A source's are spent once, for all the runs that start from it."};
  for (const Group& group : study.groups) {
    if (group.is_published) continue;
    const Result result = final_result(group, study.metric);
    table.rows.push_back({group.name(), group.task, std::to_string(group.runs.size()), short_number(group.budget),
                          estimate_text(result.value, group), estimate_text(result.paper_score, group, 2),
                          estimate_text(result.measured_score, group, 2), hours_text(result.hours),
                          hours_text(result.source_hours)});
  }
  drop_empty_columns(table);
  if (std::ranges::count(table.columns, "Score (paper)") > 0) {
    table.caption.insert(0,
                         "A score is 1 at the paper's expert return, and 0 at the random return that the paper gives "
                         "or that is measured here. ");
  }
  return table;
}

}  // namespace

std::vector<Table> summary_tables(const Study& study) {
  std::vector<double> steps = study.steps;
  if (steps.size() > 1) std::erase(steps, 0);
  std::vector<std::string> columns{"Method", "Runs"};
  for (const double step : steps) columns.push_back(metric_name(study) + " at " + short_number(step));
  for (const double step : steps) columns.push_back("AUC to " + short_number(step));
  std::vector<Table> tables;
  for (const Group& group : study.groups) {
    if (is_offline(group)) continue;
    if (tables.empty() || tables.back().title != group.task) tables.push_back({group.task, columns});
    std::vector<std::string> row{group.name(), std::to_string(group.runs.size())};
    for (const auto measure : {mean_value, mean_area}) {
      for (const double step : steps) row.push_back(estimate_text(measure(group.runs, step), group));
    }
    tables.back().rows.push_back(std::move(row));
  }
  std::ranges::for_each(tables, drop_empty_columns);
  tables.push_back(final_table(study));
  return tables;
}

Page study_page(const Study& study) {
  size_t runs = 0;
  for (const Group& group : study.groups) runs += group.folders.size();
  Page page{.title = fmt::format("{} over {} run{}", metric_name(study), runs, runs == 1 ? "" : "s"),
            .subtitle =
                "Means over runs. Bands and ± are 95% confidence intervals (Student's t). "
                "AUC is the area under a curve, divided by its steps.",
            .charts = charts(study)};
  if (!study.notes.empty()) {
    Table& notes = page.tables.emplace_back(Table{.title = "Notes", .columns = {}});
    for (const std::string& note : study.notes) notes.rows.push_back({note});
  }
  for (const Table& table : summary_tables(study)) page.tables.push_back(table);
  for (const double step : study.steps) {
    if (study.has_transfers(step)) page.tables.push_back(matrix_table(study, step));
  }
  return page;
}

}  // namespace bricks
