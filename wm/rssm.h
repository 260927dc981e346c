#pragma once

#include "wm/transition.h"

namespace bricks {

struct RssmConfig {
  CoreConfig core;
  int64_t prior_layers = 1, posterior_layers = 1;
  double unimix = 0.01;
  bool learned_initial = false;  // Otherwise an episode starts from zeros.
};

// What an RSSM infers about a sequence. Everything is [T, B, ...].
struct Beliefs {
  Latent latents;  // Sampled from the posterior.
  OneHot posterior, prior;
};

// The recurrent state-space model (Hafner et al., 2019), with categorical latents.
class Rssm {
 public:
  Rssm(const Scope& scope, const RssmConfig& config, int64_t drive_width, int64_t embedding_width);

  // z_t ~ q(z_t | h_t, e_t) along a sequence. start: [B, ...], the state before row 0; drives: [T, B, U], each the one
  // that led to its row; embeddings: [T, B, E]; is_first: [T, B], where all that came before is forgotten.
  Beliefs observe(const Latent& start, const Tensor& drives, const Tensor& embeddings, const Tensor& is_first,
                  const RandomKey& key) const;

  // One step without a frame: z_t ~ p(z_t | h_t).
  Latent imagine(const Latent& previous, const Tensor& drive, const RandomKey& key) const {
    return transition_.imagine(previous, drive, key);
  }

  const LatentSize& size() const { return transition_.size(); }

 private:
  Latent initial() const;  // [1, ...]

  std::string path_;
  Transition transition_;
  std::optional<Param> initial_;
  Head posterior_;
};

}  // namespace bricks
