#pragma once

#include <optional>

#include "nn/distributions.h"
#include "wm/spaces.h"
#include "wm/tdmpc2/network.h"
#include "wm/tdmpc2/pixel_encoder.h"

namespace bricks {

struct TdmpcModelConfig {
  PixelEncoder::Config pixels;
  int64_t encoder_units = 0, latent = 0;  // From state. From pixels, the encoder's output sets the latent's width.
  int64_t group = 0;                      // Of SimNorm.
  int64_t units = 0;
  int64_t value_heads = 0;
  Bins bins;
  double min_log_deviation = 0, max_log_deviation = 0;
  bool continue_head = false;  // Without one, no plan is expected to end its episode.
};

// Two of the Q heads.
struct ValuePair {
  Network::Weights heads;
  Bins bins;

  Tensor operator()(const Tensor& latent, const Tensor& action, const Dropout& dropout = {}) const;  // [2, ...]
};

// The five functions of TD-MPC2 (Hansen et al., 2024). Latents z are [..., latent] and actions a are [..., A].
class TdmpcModel {
 public:
  enum class Heads : bool { online, slow };

  struct PolicySample {
    Tensor action;
    Tensor entropy;  // [...]: -ln p of the Gaussian draw, before its tanh.
  };

  // Makes "world", "policy" and the frozen "slow_value" under `root`. Throws InputError if the sizes do not fit.
  TdmpcModel(const Scope& root, const TdmpcModelConfig& config, const Spaces& spaces);

  // z = h(s), of stacked frames u8 [..., H, W, 3 frames] or of state vectors [..., S].
  Tensor encode(const Tensor& observation, const RandomKey& key) const;
  // z_0 and actions [H, ..., A] -> z_0 .. z_H, by z' = d(z, a).
  Tensors roll_out(const Tensor& latent, const Tensor& actions) const;
  Tensor next(const Tensor& latent, const Tensor& action) const;
  TwoHot reward(const Tensor& latent, const Tensor& action) const;
  Bernoulli continues(const Tensor& latent) const;  // Whether the episode goes on from z. Needs the continue head.
  TwoHot values(const Tensor& latent, const Tensor& action, const Dropout& dropout) const;  // [heads, ...]
  PolicySample policy(const Tensor& latent, const RandomKey& key) const;

  // Random pairs of different heads. Their weights are gathered together, and only they are ever evaluated.
  std::vector<ValuePair> draw_pairs(Heads heads, int64_t count, const RandomKey& key) const;
  void move_slow_values(double rate) const { slow_copy_.follow(rate); }

 private:
  Network::Config head(int64_t inputs, int64_t outputs, Network::Output output, int64_t members = 0) const;

  TdmpcModelConfig config_;
  std::optional<PixelEncoder> pixel_encoder_;
  std::optional<Network> state_encoder_, continue_;
  int64_t latent_;
  Network dynamics_, reward_, values_, slow_values_, policy_;
  SlowCopy slow_copy_;
};

}  // namespace bricks
