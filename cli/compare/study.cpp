#include "cli/compare/study.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "envs/prompts.h"

namespace bricks {
namespace {

std::vector<CsvRow> summary_sheet(const Study& study) {
  std::vector<CsvRow> rows{
      {"method", "task", "agent", "source", "settings", "env_step", "runs", "mean", "mean_ci95", "auc", "auc_ci95"}};
  for (const Group& group : study.groups) {
    for (const double step : study.steps) {
      const Estimate value = mean_value(group.runs, step), area = mean_area(group.runs, step);
      rows.push_back({group.name(), group.task, group.agent, group.source, group.variant, step,
                      static_cast<double>(value.runs), value.mean, value.margin, area.mean, area.margin});
    }
  }
  return rows;
}

std::vector<CsvRow> final_sheet(const Study& study) {
  std::vector<CsvRow> rows{{"method", "task", "env_step", "runs", "mean", "mean_ci95", "paper_score",
                            "paper_score_ci95", "measured_score", "measured_score_ci95", "hours", "source_hours"}};
  for (const Group& group : study.groups) {
    if (group.is_published) continue;
    const auto [value, paper, measured, hours, source_hours] = final_result(group, study.metric);
    rows.push_back({group.name(), group.task, group.budget, static_cast<double>(value.runs), value.mean, value.margin,
                    paper.mean, paper.margin, measured.mean, measured.margin, hours, source_hours});
  }
  return rows;
}

std::vector<CsvRow> curves_sheet(const Study& study) {
  std::vector<CsvRow> rows{{"method", "task", "env_step", "runs", "mean", "mean_ci95"}};
  for (const Group& group : study.groups) {
    for (const double step : all_steps(group.runs)) {
      const Estimate value = mean_value(group.runs, step);
      rows.push_back({group.name(), group.task, step, static_cast<double>(value.runs), value.mean, value.margin});
    }
  }
  return rows;
}

// In the columns that read_published takes.
std::vector<CsvRow> runs_sheet(const Study& study) {
  std::vector<CsvRow> rows{{"method", "task", "seed", "env_step", "return"}};
  for (const Group& group : study.groups) {
    for (size_t run = 0; run < group.folders.size(); ++run) {
      const Series& series = group.runs[run];
      for (size_t index = 0; index < series.steps().size(); ++index) {
        rows.push_back({group.name(), group.task, group.seeds[run], series.steps()[index], series.values()[index]});
      }
    }
  }
  return rows;
}

std::vector<CsvRow> matrix_sheet(const Study& study) {
  std::vector<CsvRow> rows{{"statistic", "env_step", "method"}};
  for (const std::string& task : study.tasks()) rows[0].emplace_back(task);
  for (const auto& [statistic, measure] : {std::pair{"mean", &mean_value}, {"auc", &mean_area}}) {
    for (const double step : study.steps) {
      for (const MatrixRow& source : transfer_matrix(study)) {
        CsvRow& row = rows.emplace_back(CsvRow{statistic, step, source.name});
        for (const Group* group : source.targets) row.emplace_back(group ? measure(group->runs, step).mean : NAN);
      }
    }
  }
  return rows;
}

}  // namespace

std::vector<std::string> Study::tasks() const {
  std::vector<std::string> names;
  for (const Group& group : groups) {
    if (names.empty() || names.back() != group.task) names.push_back(group.task);
  }
  return names;
}

bool Study::has_transfers(double step) const {
  return std::ranges::any_of(groups, [&](const Group& group) { return !group.source.empty() && group.budget >= step; });
}

Result final_result(const Group& group, const std::string& metric) {
  const TaskPrompt* constants = metric == "eval/score" ? find_prompt(group.task) : nullptr;
  std::vector<double> values, paper, measured, hours, source_hours;
  for (size_t run = 0; run < group.runs.size(); ++run) {
    const std::optional<double> value = group.runs[run].value_at(group.budget);
    if (!value) continue;
    values.push_back(*value);
    hours.push_back(group.hours[run]);
    source_hours.push_back(group.source_hours[run]);
    if (constants == nullptr) continue;
    const NormalisedScore score = normalised_score(*constants, *value);
    paper.push_back(score.paper);
    measured.push_back(score.measured);
  }
  return {estimate(values), estimate(paper), estimate(measured), estimate(hours).mean, estimate(source_hours).mean};
}

std::vector<MatrixRow> transfer_matrix(const Study& study) {
  const std::vector<std::string> tasks = study.tasks();
  std::map<std::tuple<bool, bool, std::string, std::string, std::string>, MatrixRow> sorted;
  for (const Group& group : study.groups) {
    MatrixRow& row = sorted[{group.is_published, group.source.empty(), group.agent, group.variant, group.source}];
    row.name = group.name();
    row.targets.resize(tasks.size());
    row.targets[std::ranges::find(tasks, group.task) - tasks.begin()] = &group;
  }
  std::vector<MatrixRow> rows;
  rows.reserve(sorted.size());
  for (const auto& entry : sorted) rows.push_back(entry.second);
  return rows;
}

std::vector<std::pair<std::string, std::vector<CsvRow>>> study_sheets(const Study& study) {
  return {{"summary", summary_sheet(study)},
          {"final", final_sheet(study)},
          {"curves", curves_sheet(study)},
          {"runs", runs_sheet(study)},
          {"matrix", matrix_sheet(study)}};
}

}  // namespace bricks
