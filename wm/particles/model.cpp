#include "wm/particles/model.h"

#include <fmt/format.h>

#include "wm/codecs.h"

namespace bricks {
namespace {

// Throws unless `side` can be halved once for each of `channels` but the first, leaving at least `least`.
void expect_halvings(const std::string& setting, const std::vector<int64_t>& channels, int64_t side, int64_t least,
                     const NetworkStyle& style) {
  if (channels.size() > 16 || reduced_side(side, channels) < least ||
      reduced_side(side, channels) << (channels.size() - 1) != side) {
    throw InputError(
        fmt::format("{} has too many entries for its pictures of {} pixels a side; give fewer", setting, side));
  }
  for (const int64_t count : channels) {
    if (count % style.groups == 0) continue;
    throw InputError(
        fmt::format("networks.groups {} does not divide the {} in {}; change either", style.groups, count, setting));
  }
}

void expect_divisor(const std::string& name, int64_t divisor, const std::string& whole_name, int64_t whole) {
  if (whole % divisor == 0) return;
  throw InputError(fmt::format("{} {} does not divide {} {}; change either", name, divisor, whole_name, whole));
}

const ParticleModelConfig& checked(const ParticleModelConfig& config, int64_t frame_size) {
  const ProposalConfig& proposals = config.encoder.proposals;
  expect_divisor("proposals.patch", proposals.patch, "frame_size", frame_size);
  expect_divisor("background.shrink", config.encoder.background_shrink, "frame_size", frame_size);
  expect_divisor("dynamics.heads", config.dynamics.transformer.heads, "dynamics.width",
                 config.dynamics.transformer.width);
  expect_divisor("aggregator.heads", config.aggregator.heads, "aggregator.width", config.aggregator.width);
  const int64_t patches = (frame_size / proposals.patch) * (frame_size / proposals.patch);
  if (proposals.count < config.size.count || proposals.count > patches) {
    throw InputError(fmt::format("proposals.count {} must lie between particles.count {} and the frame's {} patches",
                                 proposals.count, config.size.count, patches));
  }
  const int64_t backdrop = frame_size / config.encoder.background_shrink;
  expect_halvings("proposals.channels", proposals.channels, proposals.patch, 2, config.style);
  expect_halvings("glimpse.encoder", config.encoder.glimpse_channels, config.size.glimpse, 1, config.style);
  expect_halvings("glimpse.decoder", config.decoder.glimpse_channels, config.size.glimpse, 1, config.style);
  expect_halvings("background.encoder", config.encoder.background_channels, backdrop, 1, config.style);
  expect_halvings("background.decoder", config.decoder.background_channels, backdrop, 1, config.style);
  return config;
}

Tensor swap_time_and_batch(const Tensor& x) { return transpose(x, 0, 1); }

// [T, B, ...] -> [T, B, length, ...]: each row with those before it, or zeros where there are none.
Tensor windows(const Tensor& sequence, int64_t length) {
  const Tensor padded = pad(sequence, 0, length - 1, 0);
  Tensors shifted;
  for (int64_t start = 0; start < length; ++start)
    shifted.push_back(slice(padded, 0, start, start + sequence.extent(0)));
  return stack(shifted, 2);
}

History history_after(const State& state, const Tensor& action) {
  return {state.at("latents"), slid(state.at("actions"), action), state.at("seen")};
}

Particles latest_particles(const State& state) { return Particles::unpack(select(state.at("latents"), -3, -1)); }

State extended(const History& history, const Tensor& latents, const Tensor& input) {
  return {{"latents", slid(history.latents, latents)},
          {"actions", history.actions},
          {"seen", slid(history.seen, ones({latents.extent(0)}))},
          {"input", input}};
}

}  // namespace

Tensor slid(const Tensor& window, const Tensor& latest) {
  return concat({slice(window, 1, 1, window.extent(1)), unsqueeze(latest, 1)}, 1);
}

ParticleOutcomes::ParticleOutcomes(const Scope& scope, const ParticleModelConfig& config)
    : tokens_(config.tokens()),
      width_(config.dynamics.transformer.width),
      discount_(config.discount),
      aggregator_(particle_aggregator(config.aggregator, tokens_)(scope / "aggregator", tokens_ * width_)),
      head_(scope, aggregator_.width, 1, config.reward_head, 0) {
  if (config.continue_head) continue_.emplace(scope / "continue", aggregator_.width, 1, config.reward_head);
}

Tensor ParticleOutcomes::reward_from(const Tensor& h) const { return squeeze(head_(aggregator_(flatten(h, -2))), -1); }

Bernoulli ParticleOutcomes::continues_from(const Tensor& h) const {
  return {squeeze(continue_.value()(aggregator_(flatten(h, -2))), -1)};
}

Tensor ParticleOutcomes::reward(const Tensor& features) const { return reward_from(h_in(features)); }

Tensor ParticleOutcomes::discount(const Tensor& features) const {
  if (continue_) return discount_ * continues_from(h_in(features)).probability();
  return full(select(features, -1, 0).shape(), discount_);
}

ParticleModel::ParticleModel(const Scope& scope, const ParticleModelConfig& config, int64_t frame_size, int64_t actions)
    : config_(checked(config, frame_size)),
      actions_(actions),
      encoder_(scope / "encoder", config.encoder, config.size, config.style, frame_size),
      decoder_(scope / "decoder", config.decoder, config.size, config.style, frame_size),
      dynamics_(scope / "dynamics", config.dynamics, config.size, config.style.hidden, actions),
      outcomes_(scope / "reward", config) {}

int64_t ParticleModel::feature_width() const {
  const int64_t token =
      config_.dynamics.transformer.width + (config_.policy_input.with_latents ? config_.size.numbers() : 0);
  return config_.tokens() * config_.policy_input.parts() * token;
}

State ParticleModel::blank(int64_t count) const {
  const ParticleSize& size = config_.size;
  return {{"latents", zeros({count, config_.context, config_.tokens(), size.numbers()})},
          {"actions", zeros({count, config_.context, actions_})},
          {"seen", zeros({count, config_.context})},
          {"input", zeros({count, config_.tokens(), feature_width() / config_.tokens()})},
          {"glimpse", zeros({count, size.count, size.glimpse, size.glimpse, 3})}};
}

Observation ParticleModel::observe(const State&, const Batch& batch, const Tensor& updates,
                                   const RandomKey& key) const {
  const BoundConfig& bound = config_.bound;
  const Curriculum curriculum{{updates, bound.warm_up}, {updates, bound.noisy}};
  const int64_t length = batch.length();
  if (length <= bound.static_frames) {
    throw InputError(fmt::format(
        "length {} leaves the dynamics nothing to learn after loss.static_frames {}; raise the one or lower the other",
        length, bound.static_frames));
  }

  // Equation 1: the encoder and the decoder.
  const Tensor frames = unit_pixels(batch.image);
  const Detection detection = encoder_.detect(select(frames, 0, 0), curriculum);
  const Posterior posterior = encoder_.follow(detection.track, frames, Sampler(key.derive(0)), curriculum);
  const Painting painting = decoder_(posterior.z, Sampler(key.derive(1)), curriculum);

  // Equation 2: the dynamics and the reward. Row 0 has no past, so its h is zero and its prior is not used.
  const Batch later = batch.rows(1, length);
  const Tensor latents = posterior.z.packed(), earlier = all_but_last(latents);
  const History history{swap_time_and_batch(earlier), swap_time_and_batch(later.action),
                        ones({batch.sequences(), length - 1})};
  const Tensor h = pad(swap_time_and_batch(dynamics_.predict_all(history, key.derive(2))), 0, 1, 0);
  const ParticleDistribution prior = dynamics_.prior(h, Particles::unpack(pad(earlier, 0, 1, 0)));
  const Tensor reward_error = square(outcomes_.reward_from(all_but_first(h)) - later.reward);

  // The bound: every frame is reconstructed, and its latents are held to the fixed prior or to the dynamics.
  const Tensor followed = before_any_jump(batch.is_first), weights = followed * frame_weights(length, updates, bound);
  const Tensor is_static = unsqueeze(arange(length) < static_cast<float>(bound.static_frames), 1);
  const Tensor chamfer = chamfer_kl(detection.track.position, detection.proposals) / static_cast<float>(length);
  Observation seen;
  seen.losses = {
      {"image", {weights * reconstruction_error(painting, frames, posterior, curriculum)}},
      {"static",
       {weights * is_static * static_kl(posterior, config_.size.box, bound.balance, curriculum), bound.static_scale}},
      {"chamfer", {chamfer, bound.static_scale * bound.balance / 2}},
      {"reward", {all_but_first(followed) * reward_error, config_.reward_scale}}};
  if (config_.continue_head) {
    const Tensor error = outcomes_.continues_from(all_but_first(h)).loss(1.f - later.is_terminal);
    seen.losses["continue"] = {all_but_first(followed) * error};
  }
  for (const auto& [name, divergence] : kl(posterior.distribution, prior)) {
    seen.losses["dynamics/" + name] = {where(is_static, 0.f, weights * divergence), bound.dynamic_scale};
  }
  seen.states = states_along(latents, h, batch.action);
  seen.metrics = {{"stat/visible_particles", mean(sum(posterior.z.transparency, 2))},
                  {"stat/box_side", mean(sigmoid(posterior.z.scale))},
                  {"stat/position_deviation", mean(posterior.distribution.position.deviation)}};
  return seen;
}

// The state at each row of sequences [T, B, ...] that start an episode.
State ParticleModel::states_along(const Tensor& latents, const Tensor& h, const Tensor& actions) const {
  return {{"latents", windows(latents, config_.context)},
          {"actions", windows(actions, config_.context)},
          {"seen", windows(ones({latents.extent(0), latents.extent(1)}), config_.context)},
          {"input", config_.policy_input.along(config_.policy_input.token(h, latents))}};
}

// The state after a batch of one row.
State ParticleModel::see(const State& state, const Batch& row) const {
  const Tensor frames = unit_pixels(row.image), is_first = squeeze(row.is_first, 0);
  const Track found = encoder_.detect(squeeze(frames, 0)).track;
  const Particles before = latest_particles(state);
  const Track track{where_flagged(is_first, found.position, before.position),
                    where_flagged(is_first, found.scale, before.scale),
                    where_flagged(is_first, found.glimpse, state.at("glimpse"))};
  const Posterior posterior = encoder_.follow(track, frames, Sampler::means());
  const Tensor latents = squeeze(posterior.z.packed(), 0);

  History history = history_after(state, squeeze(row.action, 0));
  history.seen = where_flagged(is_first, 0.f, history.seen);
  const Tensor h = where_flagged(is_first, 0.f, dynamics_.predict_next(history));
  const PolicyInput& input = config_.policy_input;
  State next = extended(history, latents, input.next(state.at("input"), input.token(h, latents), is_first));
  next["glimpse"] = squeeze(posterior.glimpses, 0);
  return next;
}

State ParticleModel::infer(const State& start, const Batch& batch, const RandomKey&) const {
  std::map<std::string, Tensors> rows;
  State state = start;
  for (int64_t row = 0; row < batch.length(); ++row) {
    state = see(state, batch.rows(row, row + 1));
    for (const auto& [name, part] : state) rows[name].push_back(part);
  }
  for (auto& [name, part] : state) part = stack(rows.at(name));
  return state;
}

State ParticleModel::advance(const State& state, const Tensor& action, const Sampler& sampler) const {
  const History history = history_after(state, action);
  const Tensor h = dynamics_.predict_next(history);
  const Tensor latents = dynamics_.prior(h, latest_particles(state)).sample(sampler).packed();
  const PolicyInput& input = config_.policy_input;
  return extended(history, latents, input.next(state.at("input"), input.token(h, latents)));
}

State ParticleModel::imagine(const State& state, const Tensor& action, const RandomKey& key) const {
  return advance(state, action, Sampler(key));
}

NamedTensors ParticleModel::decode(const State& state) const {
  return {{"prediction", decoder_(latest_particles(state)).frame}};
}

Particles ParticleModel::foresee(const Batch& batch, int64_t seen) const {
  if (seen < 1 || seen > batch.length()) {
    throw Error(fmt::format("foresee: the context must be 1 to {} frames, not {}", batch.length(), seen));
  }
  const Batch past = batch.rows(0, seen);
  const Tensor frames = unit_pixels(past.image);
  Particles z = encoder_.follow(encoder_.detect(select(frames, 0, 0)).track, frames, Sampler::means()).z;
  if (seen == batch.length()) return z;

  // No policy acts here, so its input may start from any h.
  const Tensor h = zeros({seen, batch.sequences(), config_.tokens(), config_.dynamics.transformer.width});
  const State start =
      transformed(states_along(z.packed(), h, past.action), [](const Tensor& part) { return select(part, 0, -1); });
  Scan time(batch.length() - seen);
  const State next =
      advance(carry_state(time, start), time.at(batch.rows(seen, batch.length()).action), Sampler::means());
  advance_state(time, next);
  return Particles::unpack(concat({z.packed(), select(time.stack(next.at("latents")), 2, -1)}, 0));
}

}  // namespace bricks
