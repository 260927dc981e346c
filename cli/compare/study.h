#pragma once

#include "cli/compare/csv.h"
#include "cli/compare/groups.h"
#include "cli/report/page.h"

namespace bricks {

// All that a report on several runs is made from.
struct Study {
  std::string metric;
  std::vector<Group> groups;  // By task.
  std::vector<double> steps;  // Where values and areas are compared; ascending.
  std::vector<std::string> notes;

  std::vector<std::string> tasks() const;
  bool has_transfers(double step) const;  // Whether a run with a source has a budget that reaches the step.
};

// What a group's runs reach at their budget, and what that took. NaN stands for whatever is unknown.
struct Result {
  Estimate value;
  Estimate paper_score, measured_score;  // The return, normalised; of no runs where the task has no constants.
  double hours = 0, source_hours = 0;    // Means over the runs that reach it.
};

Result final_result(const Group& group, const std::string& metric);  // Not of a published group.

// A row of the source-by-target matrix.
struct MatrixRow {
  std::string name;
  std::vector<const Group*> targets;  // One for each of the study's tasks; null where there is no such run.
};

std::vector<MatrixRow> transfer_matrix(const Study& study);  // Transfers, then runs from scratch, then published ones.

std::vector<Table> summary_tables(const Study& study);  // One for each task with curves, then the final results.
Page study_page(const Study& study);
std::vector<std::pair<std::string, std::vector<CsvRow>>> study_sheets(const Study& study);  // With their names.

}  // namespace bricks
