#pragma once

#include <atomic>

#include "rl/job_queue.h"
#include "rl/run_folder.h"
#include "rl/stopwatch.h"
#include "rl/trainer.h"

namespace bricks {

// How a front end follows and steers a run.
struct TrainingHooks {
  std::function<bool()> should_stop = [] { return false; };  // Asked often; true checkpoints and ends the run.
  std::function<void(double score)> on_episode = [](double) {};
  std::function<void(const Evaluation&)> on_evaluation = [](const Evaluation&) {};
  // Runs on the writing thread, once metrics.jsonl holds the evaluation.
  std::function<void(const NamedArrays& pictures)> write_report = [](const NamedArrays&) {};
};

// Drives a trainer to its budget, evaluating on the way, and keeps its run folder. The caller holds the folder's lock.
//
// One background thread writes every file, in order. So whenever the process dies, the checkpoint on disk has all of
// its episodes and metrics, and what lies beyond them is what a resumed run is about to write again.
class TrainingLoop {
 public:
  // Goes on from `checkpoint` if there is one. Throws InputError, and changes nothing, if the folder does not fit it.
  TrainingLoop(Trainer& trainer, RunFolder folder, std::optional<Checkpoint> checkpoint = std::nullopt);

  // The final evaluation, or nothing if the run was stopped before it. Every file is complete on return. Throws
  // NotFinite, naming the first bad operation, if training diverges.
  std::optional<Evaluation> run(const TrainingHooks& hooks = {});

  double seconds() const { return earlier_seconds_ + stopwatch_.seconds(); }  // Across resumes.

 private:
  std::optional<Evaluation> train(const TrainingHooks& hooks);
  bool has_passed(int64_t period, int64_t last) const;
  void log(Metrics metrics);
  void log_offline();
  void log_training();
  Metrics take_losses();
  void keep(FinishedEpisode episode, const TrainingHooks& hooks);
  std::optional<Evaluation> evaluate(int episodes, const TrainingHooks& hooks);
  bool has_stale_episodes() const;
  void save_checkpoint_if_due();
  void save_checkpoint();

  Trainer& trainer_;
  const RunConfig& config_;
  RunFolder folder_;
  int64_t logged_at_ = 0;          // Steps.
  int64_t evaluated_at_ = 0;       // Steps, or -1 while what was learned offline awaits its score.
  int64_t offline_logged_at_ = 0;  // Offline updates.

  int64_t checkpoint_time_ = 0, episode_time_ = 0;  // The replay's times at the latest checkpoint and episode file.

  double earlier_seconds_ = 0;
  Stopwatch stopwatch_, since_checkpoint_, since_log_;
  int64_t step_at_log_ = 0, updates_at_log_ = 0;  // When since_log_ started.

  std::optional<MetricsLog> log_;  // Used by the writing thread alone.
  std::atomic<bool> is_writing_checkpoint_ = false;
  JobQueue writer_;  // Last, so that its jobs end before the rest is destroyed.
};

}  // namespace bricks
