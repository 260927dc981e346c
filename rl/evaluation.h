#pragma once

#include "rl/learner.h"
#include "rl/policy.h"
#include "rl/run_config.h"

namespace bricks {

inline constexpr int kWave = 32;          // The most episodes played side by side. Each may be a process of its own.
inline constexpr int kContextFrames = 5;  // An open-loop prediction sees this many frames,
inline constexpr int kScoredFrames = 15;  // and is scored on this many that follow.

struct Evaluation {
  std::vector<double> returns;
  Metrics metrics;  // eval/score, and mask/... and openloop/... if the agent has them.
  Array video;      // u8 [T, H, W, 3]: the first episode.
  // u8 [clips, T, H, W, 3]: "truth" and the agent's open-loop pictures ("prediction", "mask", ...), if it has any.
  // Its "particles/..." come with them, as f32 [clips, T, K, ...].
  NamedArrays pictures;
};

// Sums for comparing predicted masks with the simulator's body pixels.
struct MaskScore {
  double intersection = 0, united = 0, mask_off_body = 0, pixels_off_body = 0;

  void add(std::span<const float> mask, std::span<const uint8_t> body);
  Metrics metrics() const;  // Empty if nothing was added.
};

// Plays episodes side by side in environments of its own, with random numbers of its own. It only reads the agent, and
// equal weights always give equal results.
class Evaluator {
 public:
  Evaluator(const RunConfig& config, const Agent& agent) : config_(config), agent_(agent) {}

  // Compiles now what the run's own evaluations need, and gives the bytes of working memory that this takes.
  int64_t prepare(const EnvironmentSpec& spec);
  // The most rows that one of those holds at once, if episodes have this many.
  static int64_t rows_held(const RunConfig& config, int64_t episode_rows);

  // Nothing, if `should_stop` cut it short.
  std::optional<Evaluation> run(
      int episodes, const std::function<bool()>& should_stop = [] { return false; });

 private:
  Policy& policy_for(int episodes, const EnvironmentSpec& spec);
  const Compiled& open_loop_for(const NamedArrays& clips);
  void predict_open_loop(const std::vector<Episode>& episodes, Evaluation& evaluation);
  NamedTensors open_loop_step(const NamedTensors& clips) const;

  const RunConfig& config_;
  const Agent& agent_;
  std::map<int, Policy> policies_;  // By the number of episodes.
  std::optional<Compiled> open_loop_;
};

}  // namespace bricks
