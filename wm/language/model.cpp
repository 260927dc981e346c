#include "wm/language/model.h"

#include "wm/language/embeddings.h"
#include "wm/language/similarity.h"

namespace bricks {
namespace {

constexpr double kConnectorScale = 0.8;
constexpr int64_t kInventedSteps = 16, kAdapterUnits = 64;

// [T, ...] -> [T / frames, ...]: the rows at which a clip ends.
Tensor at_clip_ends(const Tensor& sequence, int64_t frames) {
  return select(unflatten(sequence, 0, {-1, frames}), 1, frames - 1);
}

// [C, B, d] -> [C frames, B, d]
Tensor for_each_frame(const Tensor& clips, int64_t frames) {
  return flatten(broadcast_to(unsqueeze(clips, 1), {clips.extent(0), frames, clips.extent(1), clips.extent(2)}), 0, 1);
}

Tensor squared_distance(const Tensor& a, const Tensor& b) { return dot(a - b, a - b); }

}  // namespace

PromptedModel::PromptedModel(const Scope& scope, const PromptedModelConfig& config, int64_t frame_size, int64_t actions)
    : config_(config),
      encoder_(scope / "encoder", config.codec),
      posterior_hidden_(scope / "posterior" / "hidden", element_count(config.codec.map_shape(frame_size)),
                        config.transition.core.hidden, config.codec.style),
      posterior_logits_(scope / "posterior" / "out", config.transition.core.hidden, config.transition.core.size.stoch(),
                        config.codec.style),
      transition_(scope / "rssm", config.transition, config.adapted_actions.value_or(actions)),
      projection_(scope / "projection", size().stoch(), config.projection_width, config.codec.style),
      decoder_(scope / "decoder", config.codec, frame_size, config.projection_width, 3),
      text_((scope / "prompt").state("text", {config.embedding_width})),
      goal_((scope / "prompt").state("goal", {config.embedding_width})) {
  const LayerStyle& style = config.codec.style;
  const int64_t width = config.embedding_width, units = config.transition.core.hidden;
  if (config.fusion) {
    fusion_.emplace(scope / "fusion", *config.fusion, width, units, size().stoch());
    translator_.emplace(scope / "translator", width, width, MlpConfig{units, 1, style});
  }
  if (config.aligner_units) {
    connector_.emplace(scope / "connector", config.transition, width);
    aligner_.emplace(scope / "aligner", width, *config.aligner_units, style);
  }
  if (config.describes) describer_.emplace(scope / "describer", size().features(), width, MlpConfig{units, 2, style});
  if (config.adapted_actions) {
    adapter_.emplace(scope / "adapter", actions, *config.adapted_actions, MlpConfig{kAdapterUnits, 1, style});
  }
}

// s_t ~ q(s_t | x_t, e_t, τ) for all rows at once, and then h_t along them.
PromptedModel::Belief PromptedModel::believe(const State& start, const Batch& batch, const Tensor& clips,
                                             const Tensor& prompts, const RandomKey& key) const {
  const Tensor frame = posterior_hidden_(flatten(encoder_(batch.image), -3));
  Tensor logits = posterior_logits_(frame);
  if (fusion_) logits = logits + (*fusion_)(frame, clips, prompts);
  const OneHot posterior = transition_.distribution(logits);
  const Tensor stochs = flatten(posterior.sample(key), -2);
  const Tensor deters = transition_.follow(Latent::in(start), stochs, own_actions(batch.action), batch.is_first);
  return {{deters, stochs}, posterior};
}

State PromptedModel::infer(const State& start, const Batch& batch, const RandomKey& key) const {
  const Tensor prompt = unsqueeze(text_.value(), 0);
  return believe(start, batch, zeros(prompt.shape()), prompt, key).latents.named();
}

Observation PromptedModel::observe(const State& start, const Batch& batch, const Tensor&, const RandomKey& key) const {
  const Tensor sees_clips = key.derive(0).uniform({batch.sequences(), 1}) > config_.clip_dropout;
  const Belief belief =
      believe(start, batch, sees_clips * batch.stored.at(kClipKey), batch.stored.at(kRouteKey), key.derive(1));
  const OneHot prior = transition_.prior(belief.latents.deter);
  const Tensor image_error = sum_over_pixels(square(picture(belief.latents.stoch) - unit_pixels(batch.image)));

  Observation result{.states = belief.latents.named(),
                     .losses = balanced_kl(belief.posterior, prior, config_.kl),
                     .metrics = {{"stat/kl", mean(kl(belief.posterior, prior))}},
                     .traces = {{"posterior", belief.posterior.probabilities}}};
  result.losses["image"] = {image_error, config_.image_scale};
  add_all(result.losses, language_losses(belief, batch, key.derive(2)));
  return result;
}

Losses PromptedModel::language_losses(const Belief& belief, const Batch& batch, const RandomKey& key) const {
  const Tensor clips = at_clip_ends(batch.stored.at(kClipKey), config_.clip_frames);  // [C, B, d]
  Losses losses;
  if (connector_ && aligner_) {
    const Tensor own_clips = for_each_frame(clips, config_.clip_frames);
    losses["connector"] = {connector_->loss(own_clips, belief.posterior, belief.latents.stoch, key.derive(0)),
                           kConnectorScale};
    losses["aligner"] = {aligner_->loss(clips, key.derive(1))};
  }
  if (describer_) {  // ‖e - f_dec(s, h)‖²
    const Tensor states = at_clip_ends(belief.latents.features(), config_.clip_frames);
    const Tensor described = unit_length((*describer_)(fusion_ ? states : stop_gradient(states)));
    losses["describer"] = {is_present(clips) * squared_distance(clips, described), config_.language_scale};
  }
  if (translator_) {  // ‖e - f_ψ(τ)‖²
    const Tensor& captions = batch.stored.at(kCaptionKey);
    losses["translator"] = {is_present(clips) * is_present(captions) * squared_distance(clips, translate(captions)),
                            config_.language_scale};
  }
  return losses;
}

State PromptedModel::imagine(const State& state, const Tensor& action, const RandomKey& key) const {
  return transition_.imagine(Latent::in(state), own_actions(action), key).named();
}

NamedTensors PromptedModel::decode(const State& state) const {
  return {{"prediction", picture(Latent::in(state).stoch)}};
}

Tensor PromptedModel::translate(const Tensor& text) const {
  return translator_ ? unit_length((*translator_)(as_input(text))) : text;
}

void PromptedModel::prompt_with_text(const Tensor& text) const {
  assign({text_, goal_}, {text, squeeze(translate(unsqueeze(text, 0)), 0)});
}

void PromptedModel::prompt_with_clip(const Tensor& clip) const { assign({text_, goal_}, {zeros(clip.shape()), clip}); }

Tensor PromptedModel::routing() const { return squeeze(fusion_.value().routing(unsqueeze(text_.value(), 0)), 0); }

// The first step still shows the sample that began the sequence, so it is dropped.
Connector::Sequence PromptedModel::references(int64_t steps, int64_t count, const RandomKey& key) const {
  const Tensor goals = broadcast_to(aligner_.value()(unsqueeze(goal_.value(), 0)), {count, config_.embedding_width});
  const Connector::Sequence sequence = connector_.value().unfold(goals, steps + 1, Connector::Draw::mode, key);
  return {slice(sequence.stochs, 0, 1, steps + 1), {slice(sequence.priors.probabilities, 0, 1, steps + 1)}};
}

Tensor PromptedModel::prompt_reward(const Tensor& features, const RandomKey& key) const {
  if (!connector_) return description_reward(features);
  if (config_.reward.description_scale == 0) return reference_reward(features, key);
  return reference_reward(features, key) + description_reward(features);
}

Tensor PromptedModel::description_reward(const Tensor& features) const {
  return config_.reward.description_scale * dot(unit_length(describer_.value()(features)), goal_.value());
}

Tensor PromptedModel::reference_reward(const Tensor& features, const RandomKey& key) const {
  const int64_t steps = features.extent(0), count = config_.reward.references;
  const Connector::Sequence reference = references(steps, count, key);
  const auto in_one_row = [](const Tensor& sequence) { return flatten(transpose(sequence, 0, 1), 0, 1); };
  const Latent states{.deter = slice(features, -1, size().stoch(), size().features()),
                      .stoch = slice(features, -1, 0, size().stoch())};
  const Tensor similarity =
      config_.reward.similarity == PromptRewardConfig::Similarity::max_cosine
          ? max_cosine(projection_(states.stoch), projection_(in_one_row(reference.stochs)))
          : negative_kl(transition_.prior(states.deter), {in_one_row(reference.priors.probabilities)});
  return mean(aligned(unflatten(similarity, -1, {count, steps}), std::min(config_.clip_frames, steps / 2)), -1);
}

Tensor PromptedModel::discount(const Tensor& features) const {
  return full({features.shape().begin(), features.shape().end() - 1}, static_cast<float>(config_.discount));
}

State PromptedModel::invent_states(int64_t count, const RandomKey& key) const {
  const Tensor noise = transition_.distribution(zeros({count, size().stoch()})).sample(key.derive(0));
  const Tensor goals = aligner_.value()(unit_length(key.derive(1).normal({count, config_.embedding_width})));
  const Tensor unfolded =
      connector_.value().unfold(goals, kInventedSteps, Connector::Draw::sample, key.derive(2)).stochs;
  const Tensor stoch =
      where(key.derive(3).uniform({count, 1}) < 0.5f, flatten(noise, -2), select(unfolded, 0, kInventedSteps - 1));
  return Latent{zeros({count, size().deter}), stoch}.named();
}

}  // namespace bricks
