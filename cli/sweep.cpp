#include <fmt/format.h>

#include <algorithm>

#include "cli/session.h"
#include "cli/sweep/local.h"
#include "cli/sweep/slurm.h"

namespace bricks {
namespace {

Grid grid_of(const SweepOptions& options) {
  if (!options.grid && options.axes.empty() && options.transfer_to.empty()) {
    throw InputError("Nothing to sweep. Give --grid FILE, or settings such as --task walker_walk --seed 0 1 2.");
  }
  Grid grid = options.grid ? read_grid(*options.grid) : Grid{.experiments = {{"main"}}};
  grid.replace(parse_axes(options.axes));
  if (!options.transfer_to.empty()) {
    grid.experiments.push_back({.name = "transfer", .axes = {{"task", options.transfer_to}}, .from = {"main"}});
  }
  return grid;
}

void carry_out(const Request& request, Plan& plan, SlurmIds& queued) {
  const SweepOptions& options = request.sweep;
  if (options.slurm) {
    submit(plan, queued, {.at_once = options.jobs, .seconds = request.time_limit, .sbatch = options.sbatch});
  } else {
    run_locally(plan, options.jobs, request.time_limit);
  }
}

Reply describe(const Request& request, const Plan& plan, const SlurmIds& queued) {
  Reply reply{.json = {{"folder", request.folder.string()}}, .text = {}};
  std::map<JobState, size_t> counts;
  for (size_t index = 0; index < plan.jobs().size(); ++index) {
    const Job& job = plan.jobs()[index];
    const JobState state = plan.states[index];
    ++counts[state];
    Json entry{{"name", job.name}, {"state", to_string(state)}, {"command", plan.start_command(index)}};
    std::string line = fmt::format("{:<8} {}", to_string(state), job.name);
    for (const size_t earlier : job.after) entry["after"].push_back(plan.jobs()[earlier].name);
    if (!job.after.empty()) line += "  after " + plan.jobs()[job.after[0]].name;
    if (job.after.size() > 1) line += fmt::format(" and {} more", job.after.size() - 1);
    if (queued.contains(job.name)) {
      entry["slurm_id"] = queued.at(job.name);
      line += "  Slurm " + queued.at(job.name);
    }
    if (state == JobState::failed) line += "  see its log.txt";
    if (request.sweep.dry_run || state == JobState::failed || state == JobState::blocked) reply.text += line + "\n";
    reply.json["jobs"].push_back(entry);
  }

  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [state, count] : counts) parts.push_back(fmt::format("{} {}", count, to_string(state)));
  const size_t total = plan.jobs().size();
  const bool is_finished = counts[JobState::done] == total;
  reply.json["finished"] = is_finished;
  reply.text += fmt::format("{} job{}: {}.\n", total, total == 1 ? "" : "s", fmt::join(parts, ", "));
  if (is_finished) {
    reply.text += fmt::format("Compare them with: bricks report {}\n", shell_word(request.folder));
  } else if (!request.sweep.dry_run) {
    reply.text += "The same command finishes what is missing; with --dry-run it lists every job's state.\n";
  }
  reply.status = counts[JobState::failed] > 0 ? 1 : 0;
  return reply;
}

}  // namespace

Reply sweep_command(const Request& request) {
  const RunFolder folder{request.folder};
  if (folder.path.empty() || std::filesystem::exists(folder.config())) {
    throw InputError("--out must name a folder for the sweep's runs, which is not a run itself.");
  }
  std::vector<Job> jobs = expand(grid_of(request.sweep), folder.path, request.sweep.only);
  std::optional<FolderLock> lock;
  if (!request.sweep.dry_run) lock.emplace(folder);

  SlurmIds queued = queued_jobs(folder.path);
  Plan plan(folder.path, std::move(jobs));
  for (size_t job = 0; job < plan.jobs().size(); ++job) {
    if (plan.is_missing(job) && queued.contains(plan.jobs()[job].name)) plan.states[job] = JobState::queued;
  }
  if (!request.sweep.dry_run) carry_out(request, plan, queued);
  return describe(request, plan, queued);
}

}  // namespace bricks
