#pragma once

#include "wm/transition.h"

namespace bricks {

// GenRL's connector: a second recurrence and prior, driven by a clip's embedding in place of actions, that tells which
// latent states such a clip shows.
class Connector {
 public:
  Connector(const Scope& scope, const TransitionConfig& config, int64_t embedding_width);

  // KL(connector || posterior) as [T, B]. clips: [T, B, d], that of the clip to which each row belongs; stochs: the
  // posterior's samples. The posterior gets no gradient.
  Tensor loss(const Tensor& clips, const OneHot& posterior, const Tensor& stochs, const RandomKey& key) const;

  enum class Draw : bool { mode, sample };
  struct Sequence {
    Tensor stochs;  // [steps, N, groups * classes]
    OneHot priors;
  };
  // What it makes of embeddings [N, d] on its own. The state before the first step is always a sample.
  Sequence unfold(const Tensor& embeddings, int64_t steps, Draw draw, const RandomKey& key) const;

 private:
  Latent first_state(const Tensor& embeddings, const RandomKey& key) const;

  Transition transition_;
  Head first_deter_;
};

// GenRL's aligner, a denoiser shaped like a U-Net. It learns on clips alone to undo noise, and then draws a text's
// embedding towards those of clips too.
class Aligner {
 public:
  Aligner(const Scope& scope, int64_t embedding_width, int64_t units, const LayerStyle& style);

  Tensor operator()(const Tensor& embeddings) const;
  Tensor loss(const Tensor& clips, const RandomKey& key) const;  // [..., d] -> [...]

 private:
  // x + f(x), with a linear map on the first term where the widths differ.
  class Residual {
   public:
    Residual(const Scope& scope, int64_t inputs, int64_t outputs, const LayerStyle& style);
    Tensor operator()(const Tensor& x) const { return (skip_ ? (*skip_)(x) : x) + block_(x); }

   private:
    Dense block_;
    std::optional<Linear> skip_;
  };

  Residual outer_down_, inner_down_, first_middle_, second_middle_;
  Linear inner_up_;
  Residual outer_up_;
};

}  // namespace bricks
