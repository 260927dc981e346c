#pragma once

#include "nn/layers.h"
#include "nn/losses.h"
#include "wm/batch.h"

namespace bricks {

struct OutcomeConfig {
  MlpConfig trunk;
  Bins bins;
  double discount = 1;
  bool continue_head = true;        // Without one, no episode is expected to end.
  bool discount_in_target = false;  // The continue head learns the discount too, as in 2024.
  double reward_scale = 1, continue_scale = 1;
};

// Predicts, from a state's features [..., F], the reward on arriving there and how much the future then counts.
class OutcomeModel {
 public:
  virtual ~OutcomeModel() = default;
  virtual Tensor reward(const Tensor& features) const = 0;    // [...]
  virtual Tensor discount(const Tensor& features) const = 0;  // [...]: the discount times the chance of going on.
};

// DreamerV3's: a two-hot reward head and a continue head.
class Outcomes final : public OutcomeModel {
 public:
  Outcomes(const Scope& scope, const OutcomeConfig& config, int64_t features);

  Tensor reward(const Tensor& features) const override;
  Tensor discount(const Tensor& features) const override;
  Losses losses(const Tensor& features, const Batch& batch) const;  // "reward" and "continue"

 private:
  TwoHot reward_distribution(const Tensor& features) const { return {reward_(features), config_.bins}; }
  Bernoulli continues(const Tensor& features) const { return {squeeze((*continue_)(features), -1)}; }

  OutcomeConfig config_;
  Head reward_;
  std::optional<Head> continue_;
};

}  // namespace bricks
