#pragma once

#include "envs/runner.h"
#include "rl/evaluation.h"
#include "rl/feeder.h"
#include "rl/memory_plan.h"

namespace bricks {

struct FinishedEpisode {
  EpisodeSpan span;
  NamedArrays rows;      // Stacked.
  bool was_cut = false;  // By a resume, in an environment that cannot be saved. Its return is then no score.
};

// An agent, its environments and its replay, on the current device. It writes no file; rl/training_loop.h does.
class Trainer {
 public:
  // Reads the recorded episodes and compiles the steps. Throws InputError if those episodes do not suit the run, or the
  // replay is too small for an episode, or memory is short. `saved` is what restore() will be given, if any.
  explicit Trainer(RunConfig config, const NamedArrays& saved = {});

  // A run is offline until it has made all of its offline updates. Only then may it advance().
  bool is_offline() const { return offline_updates() < config_.offline_updates; }
  bool is_finished() const { return !is_offline() && step_ >= config_.steps; }
  void update_offline() { update(*offline_); }

  // Steps every environment once while the updates that are due run, and returns the episodes that this finished.
  // `should_stop` is asked between updates; a step that it cuts short is completed by the next call.
  std::vector<FinishedEpisode> advance(const std::function<bool()>& should_stop);

  const RunConfig& config() const { return config_; }
  const EnvironmentSpec& spec() const { return runner_.spec(); }
  const Agent& agent() const { return *agent_; }
  const Replay& replay() const { return replay_; }
  const Dataset& dataset() const { return dataset_; }
  bool is_streaming() const { return feeder_ && feeder_->is_streaming(); }  // The replay holds a part of the data set.
  Learner& learner() { return offline_ ? *offline_ : *online_; }  // The offline one until the first advance().
  int64_t offline_updates() const { return offline_ ? offline_->updates() : config_.offline_updates; }
  int64_t online_updates() const { return online_ ? online_->updates() : 0; }
  int64_t step() const { return step_; }
  Evaluator& evaluator() { return evaluator_; }
  const MemoryBill& memory_bill() const { return bill_; }

  // Everything but the finished episodes, which restore() asks for. A restored trainer goes on bit for bit.
  NamedArrays save() const;
  void restore(NamedArrays saved, const EpisodeReader& read_episode);

 private:
  void load_data(const NamedArrays& saved);
  void expect_same_data(const NamedArrays& saved) const;
  void update(Learner& learner);
  bool is_prefilled() const { return step_ >= prefill_; }
  int64_t updates_due() const;
  bool update_until(int64_t updates, const std::function<bool()>& should_stop);
  Array choose_actions();
  FinishedEpisode cut_episode(int environment);
  std::vector<FinishedEpisode> record(Rows rows);

  RunConfig config_;
  Runner runner_;
  Dataset dataset_;
  FreeMemory free_memory_;  // Before the agent was made.
  std::unique_ptr<Agent> agent_;
  Replay replay_;
  std::optional<Learner> offline_, online_;  // Each only if the run has such updates ahead.
  Policy policy_;
  Evaluator evaluator_;
  MemoryBill bill_;
  std::optional<Feeder> feeder_;  // If there is a data set.
  int64_t prefill_;

  int64_t step_ = 0;
  bool has_acted_ = false;
  std::vector<Episode> episodes_;  // Each environment's latest episode, finished or not.
  Rows arrived_;                   // From a step whose updates were cut short.
};

}  // namespace bricks
