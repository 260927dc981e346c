#pragma once

#include "cli/analysis/analysis.h"
#include "cli/compare/statistics.h"
#include "rl/rows.h"

namespace bricks {

// What `prediction` and `drift` share: held-out episodes, and averages over them.

inline constexpr int kStudiedEpisodes = 10;

bool predicts(const SavedRun& run, const std::string& key);  // Whether Agent::predict() gives it.

// --policy; or else the mixture of scripts where the task has it, so that all agents are judged on the same episodes.
std::string studied_policy(const SavedRun& run, const Request& request);

// Episodes of `task` as `collect` records them, from start states that no --seed of `collect` or `train` gives.
std::vector<Rows> play_episodes(const SavedRun& run, const Request& request, const std::string& task, int count);

// One measure along the frames of many clips. The clips of an episode are not independent, so they are averaged first,
// and intervals are over episodes. Values that are NaN are left out.
class Tally {
 public:
  void add(size_t episode, const std::vector<float>& values) { clips_[episode].push_back(values); }

  Estimate over(int64_t start, int64_t stop) const;                            // The frames from `start` to `stop` - 1.
  Curve curve(const std::string& label, int64_t start, int64_t origin) const;  // From `start` on; x = frame - `origin`.

 private:
  std::map<size_t, std::vector<std::vector<float>>> clips_;  // By episode.
};

Json estimate_json(const Estimate& estimate);  // "mean", and the interval's half-width as "margin".
Json curve_json(const Curve& curve);
std::string estimate_text(const Estimate& estimate, int decimals);

}  // namespace bricks
