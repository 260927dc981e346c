#include <fmt/core.h>

#include <algorithm>

#include "pretrained/xclip.h"
#include "rl/checkpoint.h"
#include "rl/language/clip_encoder.h"
#include "rl/language/feature_cache.h"

namespace bricks {
namespace {

// Patch tokens need a whole last layer, which embed() skips, so their mean comes from a sample.
constexpr int64_t kSampledClips = 16;

// u8 [clips * 8, H, W, 3]: clips at equal distances through the data. It must hold one.
Array sample_clips(const std::vector<Footage>& episodes) {
  int64_t total = 0;
  for (const Footage& episode : episodes) total += episode.rows / kClipFrames;
  const int64_t count = std::min(total, kSampledClips);
  Tensors clips;
  int64_t before = 0;  // Clips in earlier episodes.
  for (const Footage& episode : episodes) {
    const auto next = [&] { return (2 * std::ssize(clips) + 1) * total / (2 * count) - before; };
    Tensor frames;
    while (next() < episode.rows / kClipFrames) {
      if (!frames.defined()) frames = Tensor(episode.frames());
      clips.emplace_back(slice(frames, 0, next() * kClipFrames, (next() + 1) * kClipFrames).array());
    }
    before += episode.rows / kClipFrames;
  }
  return concat(clips, 0).array();
}

class XclipEncoder final : public ClipEncoder {
 public:
  XclipEncoder(const GroundingConfig& config, const PretrainedModel& model)
      : model_(model),
        sizes_(checked_sizes(config, model)),
        identity_("X-CLIP on whole frames, version 1, " + model.fingerprint()),
        embeddings_(
            config, identity_,
            [this](const Array& frames, const auto& on_progress) { return video().embed(frames, on_progress); }),
        patches_(config, identity_ + " patches", [this](const Array& frames, const auto&) {
          return mean(Tensor(video().patch_tokens(frames)), 0).array();
        }) {}

  std::string identity() const override { return identity_; }
  bool is_zero_shot() const override { return true; }

  void prepare(const std::vector<Footage>& episodes) override { embeddings_.prepare(episodes); }
  NamedArrays fit(const std::vector<Footage>& episodes, int64_t /*seed*/) override {
    return {{"patch_tokens", patches_.of(sample_clips(episodes))}};
  }
  void restore(const NamedArrays& fitted) override {
    mean_patch_tokens_ = saved_array(fitted, "patch_tokens", DType::f32, {sizes_.patches(), sizes_.width});
  }

  Array clips(size_t episode) override { return embeddings_.of_episode(episode); }
  Array embed_frames(const Array& frames) override { return video().embed(frames); }
  Array embed_text(const std::string& text) override {
    if (!text_) text_.emplace(model_, Weights(model_));
    return text_->embed(text, Tensor(mean_patch_tokens_));
  }

  void release_models() override {
    video_.reset();
    text_.reset();
  }

 private:
  struct Video {
    Batches embed, patch_tokens;
  };

  static XclipConfig checked_sizes(const GroundingConfig& config, const PretrainedModel& model) {
    XclipConfig sizes(model.config());
    if (sizes.frames != kClipFrames) {
      throw InputError(fmt::format("{} reads {} frames at a time. Choose an X-CLIP that reads {}.", model.name(),
                                   sizes.frames, kClipFrames));
    }
    if (sizes.width != config.width) {
      throw InputError(fmt::format("{0} gives {1} numbers for a clip, not {2}. Give --embedding.width {1}.",
                                   model.name(), sizes.width, config.width));
    }
    return sizes;
  }

  Video& video() {
    if (!video_) {
      const XclipVideo loaded(model_, Weights(model_));
      video_.emplace(Video{loaded.embedding_batches(), loaded.patch_token_batches()});
    }
    return *video_;
  }

  PretrainedModel model_;
  XclipConfig sizes_;
  std::string identity_;
  FeatureCache embeddings_, patches_;
  Array mean_patch_tokens_;
  std::optional<Video> video_;
  std::optional<XclipText> text_;
};

}  // namespace

std::unique_ptr<ClipEncoder> xclip_encoder(const GroundingConfig& config, const PretrainedModel& model) {
  return std::make_unique<XclipEncoder>(config, model);
}

}  // namespace bricks
