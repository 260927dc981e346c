#include "wm/transition.h"

#include "tensor/scan.h"

namespace bricks {

Transition::Transition(const Scope& scope, const TransitionConfig& config, int64_t drive_width)
    : path_(scope.path()),
      size_(config.core.size),
      unimix_(config.unimix),
      core_(make_core(scope / "core", config.core, drive_width)),
      prior_(scope / "prior", size_.deter, size_.stoch(),
             {config.core.hidden, config.prior_layers, config.core.style}) {}

OneHot Transition::distribution(const Tensor& logits) const {
  return OneHot::from_logits(unflatten(logits, -1, {size_.groups, size_.classes}), unimix_);
}

Latent Transition::imagine(const Latent& previous, const Tensor& drive, const RandomKey& key) const {
  const Label label(path_);
  const Tensor deter = advance(previous, drive);
  return {deter, flatten(prior(deter).sample(key), -2)};
}

Tensor Transition::follow(const Latent& start, const Tensor& stochs, const Tensor& drives,
                          const Tensor& is_first) const {
  const Label label(path_);
  const int64_t length = stochs.extent(0);
  const Tensor kept = 1.f - unsqueeze(is_first, -1);
  const Tensor previous_stochs = kept * slice(concat({unsqueeze(start.stoch, 0), stochs}, 0), 0, 0, length);
  const Tensor next_kept = slice(pad(kept, 0, 0, 1), 0, 1, length + 1);  // Applied a step early, it costs no kernel.

  Scan time(length);
  const Tensor previous_deter = time.carry(select(kept, 0, 0) * start.deter);
  const Tensor deter = advance({previous_deter, time.at(previous_stochs)}, time.at(kept * drives));
  time.advance({time.at(next_kept) * deter});
  return time.stack(deter);
}

}  // namespace bricks
