#pragma once

#include "rl/replay.h"

namespace bricks {

using Metrics = std::map<std::string, double>;

// An agent's update on batches from a replay, as one compiled step. The step also adds up its metrics on the device,
// so that nothing is read back until someone asks.
class Learner {
 public:
  Learner(Agent& agent, Replay& replay, int64_t seed, Phase phase = Phase::online);

  void update();  // On a GPU this returns before the work ends.
  int64_t updates() const { return updates_; }
  const Compiled& step() const { return step_; }

  // These wait for the updates that were started.
  // Means over the finite updates since the last call, and the count of the others. Empty if there were no updates.
  Metrics take_metrics();
  int64_t streak() const;                   // How many of the latest updates in a row were not finite.
  void expect_finite(int64_t limit) const;  // Throws NotFinite if the streak has reached `limit`.
  // Makes the latest update again, with checks and without its effects. Gives sentences, each behind a space, on the
  // first operation at fault and the metrics that were not finite; or "" if all is well.
  std::string diagnose() const;

  NamedArrays save() const;
  void restore(const NamedArrays& saved);

 private:
  void accumulate(const NamedTensors& metrics);

  Replay& replay_;
  int64_t seed_;
  Stream stream_;  // Of the batches.
  int64_t updates_ = 0;
  NamedTensors metrics_;  // The K metrics, as they were traced.
  // "sums" and "latest" are [K]; "finite", "not_finite" and "streak" count updates.
  NamedVariables tally_;
  Compiled step_;
};

}  // namespace bricks
