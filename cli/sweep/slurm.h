#pragma once

#include "cli/sweep/plan.h"

namespace bricks {

using SlurmIds = std::map<std::string, std::string>;  // By job name: "1234_5" is task 5 of array 1234.

// The jobs that were submitted from this sweep folder and that Slurm still has, waiting or running. Ask before reading
// the run folders: a job that ends in between then counts as queued or done, and never as missing.
SlurmIds queued_jobs(const std::filesystem::path& folder);

struct SlurmOptions {
  std::optional<int> at_once;     // In each array.
  std::optional<double> seconds;  // Of one allocation.
  Words sbatch;                   // These override our own options.
};

// The batch script of an array: task i carries out jobs[i].
std::string array_script(const Plan& plan, const std::vector<size_t>& jobs);

// Submits the plan's missing jobs, which become queued, and adds them to `queued`. Those that need the same unfinished
// jobs form an array that waits for them.
void submit(Plan& plan, SlurmIds& queued, const SlurmOptions& options);

}  // namespace bricks
