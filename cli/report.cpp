#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "cli/commands.h"
#include "cli/compare/study.h"
#include "rl/run_folder.h"
#include "tensor/io/files.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

// Each budget, and the paper's two earlier marks where a run goes past them.
std::vector<double> default_steps(const std::vector<Group>& groups) {
  std::vector<double> steps;
  for (const Group& group : groups) {
    for (const double mark : {100e3, 200e3, group.budget}) {
      if (mark <= group.budget) steps.push_back(mark);
    }
  }
  return steps;
}

void add_published(const fs::path& file, Study& study) {
  const std::vector<Group> own = study.groups;
  for (Group& group : read_published(file)) {
    const auto match = std::ranges::find(own, group.task, [](const Group& other) { return identifier(other.task); });
    if (match == own.end()) continue;
    group.task = match->task;
    const auto is_twin = [&](const Group& other) { return other.task == group.task && other.name() == group.name(); };
    if (std::ranges::any_of(own, is_twin)) {
      throw InputError(fmt::format("{} repeats the method {:?} of an earlier file; rename one or join the files.",
                                   file.string(), group.agent));
    }
    study.groups.push_back(std::move(group));
  }
  if (study.groups.size() == own.size()) study.notes.push_back(file.string() + " has no curve for these tasks.");
}

Study read_study(const ReportOptions& options) {
  Study study{.metric = options.metric, .groups = {}, .steps = {}, .notes = {}};
  study.groups = read_groups(options.folders, options.metric, study.notes);
  const std::vector<double> steps = options.steps.empty() ? default_steps(study.groups) : options.steps;
  const std::set<double> ascending(steps.begin(), steps.end());
  study.steps.assign(ascending.begin(), ascending.end());
  for (const fs::path& file : options.published) add_published(file, study);
  std::ranges::stable_sort(study.groups, {}, &Group::task);
  return study;
}

// Returns the paths of the page and of the sheets beside it.
std::vector<std::string> write_study(const Study& study, const ReportOptions& options) {
  const fs::path& page = options.page;
  const RunFolder beside{fs::absolute(page).parent_path()};
  if (page.extension() != ".html") {
    throw InputError(fmt::format("--out names the page, such as {}", (page / "comparison.html").string()));
  }
  expect_writable(beside.path, "the report (--out)");
  std::vector<std::pair<fs::path, std::string>> files{{page, page_html(study_page(study))}};
  for (const auto& [name, rows] : study_sheets(study)) {
    files.emplace_back(page.parent_path() / fmt::format("{}-{}.csv", page.stem().string(), name), csv_text(rows));
  }
  std::set<fs::path> inputs;
  for (const fs::path& file : options.published) inputs.insert(fs::weakly_canonical(file));
  if (fs::exists(beside.config())) inputs.insert(fs::weakly_canonical(beside.report()));
  std::vector<std::string> paths;
  for (const auto& [path, content] : files) {
    if (inputs.contains(fs::weakly_canonical(path))) {
      throw InputError(fmt::format("The report would replace {}; give another --out.", path.string()));
    }
    paths.push_back(path.string());
  }
  fs::create_directories(beside.path);
  for (const auto& [path, content] : files) write_atomically(path, content);
  return paths;
}

Json final_json(const Group& group, const std::string& metric) {
  if (group.is_published) return nullptr;
  const auto [value, paper, measured, hours, source_hours] = final_result(group, metric);
  return {{"step", group.budget},
          {"runs", value.runs},
          {"mean", value.mean},
          {"mean_ci95", value.margin},
          {"paper_score", paper.mean},
          {"measured_score", measured.mean},
          {"hours", hours},
          {"source_hours", source_hours}};
}

Json group_json(const Group& group, const Study& study) {
  Json results = Json::array();
  for (const double step : study.steps) {
    const Estimate value = mean_value(group.runs, step), area = mean_area(group.runs, step);
    results.push_back({{"step", step},
                       {"runs", value.runs},
                       {"mean", value.mean},
                       {"mean_ci95", value.margin},
                       {"auc", area.mean},
                       {"auc_ci95", area.margin}});
  }
  return {{"method", group.name()},    {"task", group.task},
          {"agent", group.agent},      {"source", group.source},
          {"settings", group.variant}, {"published", group.is_published},
          {"seeds", group.seeds},      {"folders", group.folders},
          {"results", results},        {"final", final_json(group, study.metric)}};
}

}  // namespace

Reply report_command(const Request& request) {
  const Study study = read_study(request.report);
  const std::vector<std::string> files = write_study(study, request.report);
  const std::vector<std::string> sheets(files.begin() + 1, files.end());

  Reply reply;
  reply.json = {{"report", files[0]}, {"csv", sheets}, {"metric", study.metric}, {"notes", study.notes}};
  for (const Group& group : study.groups) reply.json["groups"].push_back(group_json(group, study));
  for (const Table& table : summary_tables(study)) reply.text += table_text(table);
  for (const std::string& note : study.notes) reply.text += printable(note) + "\n";
  reply.text += fmt::format("The report is {}, with its figures in {}\n", files[0], fmt::join(sheets, ", "));
  return reply;
}

}  // namespace bricks
