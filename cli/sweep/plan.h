#pragma once

#include "cli/sweep/grid.h"
#include "cli/sweep/process.h"
#include "rl/run_folder.h"

namespace bricks {

enum class JobState : uint8_t {
  fresh,    // Not begun.
  partial,  // Begun, and resumed next time.
  queued,   // With Slurm, waiting or running.
  done,
  failed,
  blocked,  // A job that it needs has failed.
};

std::string to_string(JobState state);

// A sweep's jobs in its folder, and how far each has come.
class Plan {
 public:
  // Throws InputError if a job's folder holds a run with other settings.
  Plan(const std::filesystem::path& folder, std::vector<Job> jobs);

  const std::filesystem::path& folder() const { return folder_; }
  const std::vector<Job>& jobs() const { return jobs_; }

  RunFolder run_folder(size_t job) const { return {folder_ / jobs_[job].name}; }
  std::filesystem::path log(size_t job) const { return run_folder(job).path / "log.txt"; }
  Words start_command(size_t job) const;
  Words resume_command(size_t job) const;

  JobState read_state(size_t job) const;  // From its folder: fresh, partial or done.
  bool is_missing(size_t job) const { return states[job] == JobState::fresh || states[job] == JobState::partial; }
  std::vector<size_t> awaited(size_t job) const;  // The jobs that it needs and that are not done; ascending.
  bool wants_gpu(size_t job) const { return jobs_[job].resolved.at("device") != "cpu"; }

  std::vector<JobState> states;

 private:
  void expect_same_settings(size_t job) const;

  std::filesystem::path folder_;
  std::vector<Job> jobs_;
  std::string program_ = std::filesystem::read_symlink("/proc/self/exe");
};

}  // namespace bricks
