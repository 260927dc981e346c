#include "wm/tdmpc2/model.h"

#include <fmt/core.h>

namespace bricks {
namespace {

using Output = Network::Output;

std::optional<PixelEncoder> pixel_encoder(const Scope& scope, const TdmpcModelConfig& config, const Spaces& spaces) {
  if (!has_frames(spaces.observed)) return std::nullopt;
  return PixelEncoder(scope, config.pixels, spaces.frame_size);
}

}  // namespace

Tensor ValuePair::operator()(const Tensor& latent, const Tensor& action, const Dropout& dropout) const {
  return TwoHot{heads(concat({latent, action}), dropout), bins}.mean();
}

TdmpcModel::TdmpcModel(const Scope& root, const TdmpcModelConfig& config, const Spaces& spaces)
    : config_(config),
      pixel_encoder_(pixel_encoder(root / "world/encoder", config, spaces)),
      latent_(pixel_encoder_ ? pixel_encoder_->width() : config.latent),
      dynamics_(root / "world/dynamics", head(latent_ + spaces.actions, latent_, Output::normed)),
      reward_(root / "world/reward", head(latent_ + spaces.actions, config.bins.count, Output::silent)),
      values_(root / "world/value",
              head(latent_ + spaces.actions, config.bins.count, Output::silent, config.value_heads)),
      slow_values_(root / "slow_value",
                   head(latent_ + spaces.actions, config.bins.count, Output::silent, config.value_heads)),
      policy_(root / "policy", head(latent_, 2 * spaces.actions, Output::linear)),
      slow_copy_(root / "slow_value", root / "world/value") {
  if (latent_ % config.group != 0) {
    throw InputError(fmt::format("latent.group {} does not divide the latent's width of {}; change it or {}",
                                 config.group, latent_, pixel_encoder_ ? "encoder.channels" : "latent.width"));
  }
  if (!pixel_encoder_) {
    state_encoder_.emplace(root / "world/encoder",
                           Network::Config{{spaces.state_size, config.encoder_units, latent_}, Output::normed});
  }
  if (config.continue_head) continue_.emplace(root / "world/continue", head(latent_, 1, Output::linear));
}

Network::Config TdmpcModel::head(int64_t inputs, int64_t outputs, Output output, int64_t members) const {
  return {{inputs, config_.units, config_.units, outputs}, output, members};
}

Tensor TdmpcModel::encode(const Tensor& observation, const RandomKey& key) const {
  return simnorm(pixel_encoder_ ? (*pixel_encoder_)(observation, key) : state_encoder_.value()(observation),
                 config_.group);
}

Tensor TdmpcModel::next(const Tensor& latent, const Tensor& action) const {
  return simnorm(dynamics_(concat({latent, action})), config_.group);
}

Tensors TdmpcModel::roll_out(const Tensor& latent, const Tensor& actions) const {
  Tensors latents{latent};
  for (int64_t step = 0; step < actions.extent(0); ++step)
    latents.push_back(next(latents.back(), select(actions, 0, step)));
  return latents;
}

TwoHot TdmpcModel::reward(const Tensor& latent, const Tensor& action) const {
  return {reward_(concat({latent, action})), config_.bins};
}

Bernoulli TdmpcModel::continues(const Tensor& latent) const { return {squeeze(continue_.value()(latent), -1)}; }

TwoHot TdmpcModel::values(const Tensor& latent, const Tensor& action, const Dropout& dropout) const {
  return {values_(concat({latent, action}), dropout), config_.bins};
}

TdmpcModel::PolicySample TdmpcModel::policy(const Tensor& latent, const RandomKey& key) const {
  const auto [centre, spread] = split<2>(policy_(latent));
  const Tensor log_deviation = lerp(config_.min_log_deviation, config_.max_log_deviation, 0.5f * (tanh(spread) + 1.f));
  const Tensor noise = key.normal(centre.shape());
  // The density is taken from the noise: recovering that from the draw would divide by a deviation as small as e^-10.
  return {.action = tanh(centre + exp(log_deviation) * noise),
          .entropy = sum(log_deviation, -1) - Gaussian{0.f, 1.f}.log_density(noise)};
}

std::vector<ValuePair> TdmpcModel::draw_pairs(Heads heads, int64_t count, const RandomKey& key) const {
  const auto all = static_cast<float>(config_.value_heads);
  const Tensor first = floor(key.derive(0).uniform({count, 1}) * all);
  const Tensor later = first + 1.f + floor(key.derive(1).uniform({count, 1}) * (all - 1));
  const Tensor members = flatten(concat({first, where(later < all, later, later - all)}));
  const Network::Weights drawn = (heads == Heads::online ? values_ : slow_values_).weights().take_members(members);
  std::vector<ValuePair> pairs;
  for (int64_t pair = 0; pair < count; ++pair)
    pairs.push_back({drawn.slice_members(2 * pair, 2 * pair + 2), config_.bins});
  return pairs;
}

}  // namespace bricks
