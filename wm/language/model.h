#pragma once

#include "wm/codecs.h"
#include "wm/language/connector.h"
#include "wm/language/fusion.h"
#include "wm/world_model.h"

namespace bricks {

// What a prompted policy is rewarded for: the sum of two terms, of which a model may lack one.
struct PromptRewardConfig {
  enum class Similarity : bool { max_cosine, negative_kl };

  Similarity similarity = Similarity::max_cosine;  // To the connector's references.
  int64_t references = 1;                          // The reward is the mean over so many.
  double description_scale = 0;                    // Of the cosine between the described state and the goal.
};

// The three systems differ in which parts they have.
struct PromptedModelConfig {
  CodecConfig codec;
  TransitionConfig transition;
  int64_t projection_width = 0;  // Of g(s), the decoder's first layer.
  int64_t embedding_width = 0, clip_frames = 0;
  KlBalance kl;
  double image_scale = 1, discount = 1;

  // ModularAgent. With it comes the translator f_ψ, and the describer's loss shapes the states.
  std::optional<FusionConfig> fusion = {};
  double clip_dropout = 0;                    // The share of sequences that fusion sees without their clips.
  double language_scale = 1;                  // Of the describer's and the translator's losses.
  std::optional<int64_t> aligner_units = {};  // GenRL and ModularAgent: a connector, and an aligner of this width.
  bool describes = false;                     // WM-CLIP and ModularAgent: the describer f_dec.
  PromptRewardConfig reward = {};
  // The actions of the body that the model was trained on, if an adapter stands between it and this one.
  std::optional<int64_t> adapted_actions = {};
};

// What a batch's `stored` holds for PromptedModel::observe(), whose rows must begin at the start of a clip.
inline constexpr const char* kClipKey = "clip";        // [T, B, d]: the newest clip that is complete at the row.
inline constexpr const char* kCaptionKey = "caption";  // [B, d]: describes the sequence. Zeros if nothing does.
inline constexpr const char* kRouteKey = "route";      // [B, d]: the prompt that the routers read.

// The world model of GenRL (Mazzaglia et al., 2024), and what ModularAgent (Zhan et al., 2026) and WM-CLIP add to it.
// Its posterior and decoder do not see h, so a stochastic state s describes one frame. It never reads a task's reward.
class PromptedModel final : public WorldModel, private OutcomeModel {
 public:
  PromptedModel(const Scope& scope, const PromptedModelConfig& config, int64_t frame_size, int64_t actions);

  State blank(int64_t count) const override { return Latent::blank(size(), count).named(); }
  int64_t feature_width() const override { return size().features(); }
  Tensor features(const State& state) const override { return Latent::in(state).features(); }
  const OutcomeModel& outcomes() const override { return *this; }

  // Without clips, so that neither acting nor learning a behaviour needs the video encoder.
  State infer(const State& start, const Batch& batch, const RandomKey& key) const override;
  Observation observe(const State& start, const Batch& batch, const Tensor& updates,
                      const RandomKey& key) const override;
  State imagine(const State& state, const Tensor& action, const RandomKey& key) const override;
  NamedTensors decode(const State& state) const override;

  // The prompt is kept with the weights. Each takes an embedding [d].
  void prompt_with_text(const Tensor& text) const;
  void prompt_with_clip(const Tensor& clip) const;

  // What the prompt means to the model: `count` sequences of `steps` stochastic states. Needs the connector.
  Connector::Sequence references(int64_t steps, int64_t count, const RandomKey& key) const;
  Tensor prompt_reward(const Tensor& features, const RandomKey& key) const;  // [T, N, F] -> [T, N]

  // [count, ...]: states without a past, of which half are noise and half what the connector makes of noise.
  State invent_states(int64_t count, const RandomKey& key) const;

  Tensor routing() const;  // [layers]: the dynamic experts' shares under the prompt. Needs fusion.
  Tensor picture(const Tensor& stoch) const { return decoder_(projection_(stoch)) + 0.5f; }
  const PromptedModelConfig& config() const { return config_; }

 private:
  struct Belief {
    Latent latents;
    OneHot posterior;
  };

  Tensor reward(const Tensor& features) const override { return description_reward(features); }
  Tensor discount(const Tensor& features) const override;

  const LatentSize& size() const { return transition_.size(); }
  Tensor own_actions(const Tensor& actions) const { return adapter_ ? tanh((*adapter_)(actions)) : actions; }
  Belief believe(const State& start, const Batch& batch, const Tensor& clips, const Tensor& prompts,
                 const RandomKey& key) const;
  Losses language_losses(const Belief& belief, const Batch& batch, const RandomKey& key) const;
  Tensor translate(const Tensor& text) const;
  Tensor description_reward(const Tensor& features) const;
  Tensor reference_reward(const Tensor& features, const RandomKey& key) const;

  PromptedModelConfig config_;
  Encoder encoder_;
  Dense posterior_hidden_;
  Linear posterior_logits_;
  Transition transition_;
  Linear projection_;
  Decoder decoder_;
  std::optional<Fusion> fusion_;
  std::optional<Connector> connector_;
  std::optional<Aligner> aligner_;
  std::optional<Head> describer_, translator_, adapter_;
  Variable text_, goal_;  // The prompt's own embedding, or zeros for a clip; and its place among the clips.
};

}  // namespace bricks
