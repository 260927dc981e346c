#pragma once

#include "nn/distributions.h"
#include "wm/cores.h"

namespace bricks {

struct TransitionConfig {
  CoreConfig core;
  int64_t prior_layers = 1;
  double unimix = 0.01;
};

// The half of an RSSM that needs no frames: the recurrence, and the prior that it gives.
class Transition {
 public:
  Transition(const Scope& scope, const TransitionConfig& config, int64_t drive_width);

  // h_t = f(h_{t-1}, z_{t-1}, u_{t-1})
  Tensor advance(const Latent& previous, const Tensor& drive) const { return core_->advance(previous, drive); }
  OneHot prior(const Tensor& deter) const { return distribution(prior_(deter)); }  // p(z_t | h_t)
  Latent imagine(const Latent& previous, const Tensor& drive, const RandomKey& key) const;

  // h_t along a sequence whose z_t are known beforehand. start: [B, ...], the state before row 0; stochs and drives:
  // [T, B, ...]; is_first: [T, B], where all that came before is replaced by zeros.
  Tensor follow(const Latent& start, const Tensor& stochs, const Tensor& drives, const Tensor& is_first) const;

  OneHot distribution(const Tensor& logits) const;  // Of logits [..., groups * classes].
  const LatentSize& size() const { return size_; }

 private:
  std::string path_;
  LatentSize size_;
  double unimix_;
  std::unique_ptr<Core> core_;
  Head prior_;
};

}  // namespace bricks
