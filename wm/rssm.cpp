#include "wm/rssm.h"

#include "tensor/scan.h"

namespace bricks {
namespace {

// flag: [B, 1]
Latent where(const Tensor& flag, const Latent& yes, const Latent& no) {
  return {where(flag, yes.deter, no.deter), where(flag, yes.stoch, no.stoch)};
}

}  // namespace

Rssm::Rssm(const Scope& scope, const RssmConfig& config, int64_t drive_width, int64_t embedding_width)
    : path_(scope.path()),
      transition_(scope, {config.core, config.prior_layers, config.unimix}, drive_width),
      posterior_(scope / "posterior", size().deter + embedding_width, size().stoch(),
                 {config.core.hidden, config.posterior_layers, config.core.style}) {
  if (config.learned_initial) initial_ = (scope / "core").param("initial", {size().deter}, init::constant(0));
}

Latent Rssm::initial() const {
  if (!initial_) return Latent::blank(size(), 1);
  const Tensor deter = unsqueeze(tanh(*initial_), 0);
  return {deter, flatten(transition_.prior(deter).mode(), -2)};
}

Beliefs Rssm::observe(const Latent& start, const Tensor& drives, const Tensor& embeddings, const Tensor& is_first,
                      const RandomKey& key) const {
  const Label label(path_);
  const int64_t length = is_first.extent(0);
  const Latent fresh = initial();
  // Each step ends by resetting its result for the next row. There the reset joins the work that made the result,
  // whereas at the start of a step it would be one more kernel in the recurrence.
  const Tensor resets = unsqueeze(cast(is_first, DType::f32), -1);
  const Tensor next_resets = slice(pad(resets, 0, 0, 1), 0, 1, length + 1);
  const Tensor kept_drives = where(resets, 0.f, drives);
  const Latent first = where(select(resets, 0, 0), fresh, start);

  Scan time(length);
  const Latent previous{time.carry(first.deter), time.carry(first.stoch)};
  const Tensor deter = transition_.advance(previous, time.at(kept_drives));
  const Tensor logits = posterior_(concat({deter, time.at(embeddings)}));
  const Tensor stoch = flatten(transition_.distribution(logits).sample(key.at(time)), -2);
  const Latent next = where(time.at(next_resets), fresh, Latent{deter, stoch});
  time.advance({next.deter, next.stoch});

  const Latent latents{time.stack(deter), time.stack(stoch)};
  return {latents, transition_.distribution(time.stack(logits)), transition_.prior(latents.deter)};
}

}  // namespace bricks
