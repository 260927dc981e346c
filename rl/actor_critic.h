#pragma once

#include "rl/returns.h"
#include "wm/aggregator.h"
#include "wm/world_model.h"

namespace bricks {

// How the actor's gradient is found.
enum class Estimator : bool {
  dynamics,        // 2023: back through the imagined rollout.
  score_function,  // 2024: from the log-density of its actions, with the rollout a constant.
};

struct ActorCriticConfig {
  MlpConfig actor, critic;
  double actor_gain = 1;  // Of the initial output weights.
  double min_deviation = 0.1, max_deviation = 1;
  Bins bins;
  Estimator estimator = Estimator::dynamics;
  // With `dynamics`, the 2023 recipe also moves the actor by the gradient of its baseline. GenRL does not.
  bool baseline_has_gradient = true;
  int64_t horizon = 0;  // Imagined transitions.
  double lambda = 0.95;
  double entropy_scale = 0;
  double slow_critic_rate = 0, return_range_rate = 0;
  AggregatorFactory aggregator = no_aggregator;  // The actor and each critic get their own.
  bool discrete = false;                         // One-hot actions, which always learn by the score function.
  double unimix = 0.01;                          // The share of their probability that is spread evenly.
};

// A policy's distribution over actions [..., A]. One of the two parts is defined.
struct ActionDistribution {
  Gaussian continuous = {};  // Its samples are not yet clipped to -1..1.
  OneHot discrete = {};      // With a single group.

  bool is_discrete() const { return discrete.probabilities.defined(); }
  Tensor sample(const RandomKey& key) const;
  Tensor mode() const;
  Tensor log_density(const Tensor& action) const;  // [...]
  Tensor entropy() const;                          // [...]
};

// Rewards [H + 1, N] on arriving at the imagined features [H + 1, N, F], which the actions [H, N, A] lead from. The
// actions are those that the world took, within -1..1. Gradients flow through it.
using ImaginedReward = std::function<Tensor(const Tensor& features, const Tensor& actions)>;

// What one round of imagination teaches. With H transitions from N starts:
struct Lesson {
  Tensor actor_loss, critic_loss;  // [H, N]
  Tensor returns;                  // [H, N]
  NamedTensors metrics, traces;
};

// A policy and a two-hot critic that learn inside a world model. Their parameters lie under "actor", "critic"
// and "slow_critic" in the scope.
class ActorCritic {
 public:
  ActorCritic(const Scope& scope, const ActorCriticConfig& config, int64_t features, int64_t actions);

  ActionDistribution policy(const Tensor& features) const;

  // Rolls the policy out from `starts` [N, ...], which get no gradient, and moves the return range. A `reward` takes
  // the place of the world's.
  Lesson imagine(const WorldModel& world, const State& starts, const RandomKey& key,
                 const ImaginedReward& reward = {}) const;

  // The critic's loss on features [T, ..., F] against returns [T - 1, ...], as [T - 1, ...]. A second term holds it
  // near its slow copy.
  Tensor critic_loss(const Tensor& features, const Tensor& returns) const;

  void update_slow_critic() const { slow_copy_.follow(config_.slow_critic_rate); }

  const std::vector<Param>& actor_parameters() const { return actor_parameters_; }
  const std::vector<Param>& critic_parameters() const { return critic_parameters_; }

 private:
  struct Rollout {
    Tensor features;  // [H + 1, N, F]
    Tensor actions;   // [H, N, A], before clipping.
    Tensor entropy;   // [H, N], without a gradient.
  };
  bool follows_dynamics() const { return config_.estimator == Estimator::dynamics && !config_.discrete; }
  Rollout roll_out(const WorldModel& world, const State& starts, const RandomKey& key) const;

  ActorCriticConfig config_;
  Aggregator actor_aggregator_, critic_aggregator_, slow_aggregator_;
  Mlp actor_;
  Linear actor_centre_;  // The mean, or the logits.
  std::optional<Linear> actor_spread_;
  Head critic_, slow_critic_;
  ReturnRange return_range_;
  std::vector<Param> actor_parameters_, critic_parameters_;
  SlowCopy slow_copy_;
};

}  // namespace bricks
