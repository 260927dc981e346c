#include "cli/sweep/plan.h"

#include <fmt/core.h>

#include <array>

#include "cli/run_identity.h"
#include "rl/metrics.h"

namespace bricks {

namespace fs = std::filesystem;

std::string to_string(JobState state) {
  return std::array{"new", "partial", "queued", "done", "failed", "blocked"}[static_cast<size_t>(state)];
}

Plan::Plan(const fs::path& folder, std::vector<Job> jobs) : folder_(fs::absolute(folder)), jobs_(std::move(jobs)) {
  for (size_t job = 0; job < jobs_.size(); ++job) {
    states.push_back(read_state(job));
    if (states[job] == JobState::fresh) {
      run_folder(job).expect_free();
    } else {
      expect_same_settings(job);
    }
  }
}

std::vector<size_t> Plan::awaited(size_t job) const {
  std::vector<size_t> jobs = jobs_[job].after;
  std::erase_if(jobs, [&](size_t earlier) { return states[earlier] == JobState::done; });
  return jobs;
}

Words Plan::start_command(size_t job) const {
  Words words{program_, "train", "--out", run_folder(job).path};
  for (const auto& [name, value] : jobs_[job].given) {
    if (value.empty()) {
      words.insert(words.end(), {"--" + name, ""});  // "--data=" would take the next option for its value.
    } else {
      words.push_back(fmt::format("--{}={}", name, value));
    }
  }
  return words;
}

Words Plan::resume_command(size_t job) const {
  Words words{program_, "resume", run_folder(job).path};
  for (const char* name : {"steps", "device", "threads"}) {
    words.push_back(fmt::format("--{}={}", name, jobs_[job].resolved.at(name)));
  }
  return words;
}

// The last things that a run writes are the evaluation at its budget and the report.
JobState Plan::read_state(size_t job) const {
  const RunFolder run = run_folder(job);
  if (!fs::exists(run.config())) return JobState::fresh;
  if (!fs::exists(run.metrics()) || !fs::exists(run.report())) return JobState::partial;
  const std::vector<int64_t> steps = read_metrics(run.metrics(), "eval/score")["eval/score"].steps;
  const bool is_done = !steps.empty() && steps.back() >= std::stoll(jobs_[job].resolved.at("steps"));
  return is_done ? JobState::done : JobState::partial;
}

void Plan::expect_same_settings(size_t job) const {
  const fs::path path = run_folder(job).config();
  const SettingTexts found = resolved_settings(RunConfig(read_settings(path)));
  for (const auto& [name, value] : jobs_[job].resolved) {
    const std::string held = found.contains(name) ? found.at(name) : "";
    if (held == value || name == "steps" || is_incidental(name)) continue;
    throw InputError(fmt::format("{} has {} {:?} where the grid has {:?}. Move that run away, or change --out.",
                                 path.string(), name, held, value));
  }
}

}  // namespace bricks
