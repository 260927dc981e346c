// An image model and a text model, joined by heads that learn from the tasks' captions.
#include <fmt/core.h>

#include <algorithm>

#include "pretrained/dinov2.h"
#include "rl/checkpoint.h"
#include "rl/language/clip_encoder.h"
#include "rl/language/feature_cache.h"
#include "rl/language/heads.h"
#include "rl/language/sentence_encoder.h"

namespace bricks {
namespace {

constexpr int64_t kMostTrainingClips = 8192;  // With labels, and as many without: 400 MB of DINOv2-small's features.
constexpr float kFarCosine = 0.6f;            // MiniLM puts even "stand upright" and "lying on the ground" at 0.53.

bool is_labelled(const Footage& episode) {
  return episode.is_late && !episode.captions.empty() && episode.rows >= kClipFrames;
}

// Tasks are told apart by their prompts, the first of their captions.
struct Captions {
  std::map<std::string, float> labels;
  std::vector<std::string> texts;
  std::vector<float> text_labels;

  explicit Captions(const std::vector<Footage>& episodes) {
    for (const Footage& episode : episodes) {
      const auto label = static_cast<float>(labels.size());
      if (!is_labelled(episode) || !labels.emplace(episode.captions[0], label).second) continue;
      texts.insert(texts.end(), episode.captions.begin(), episode.captions.end());
      text_labels.resize(texts.size(), label);
    }
  }
};

class PairedEncoder final : public ClipEncoder {
 public:
  PairedEncoder(const GroundingConfig& config, const PretrainedModel& images, const PretrainedModel& text)
      : config_(config),
        image_model_(images),
        feature_width_(Dinov2::width(images)),
        text_(text),
        image_identity_("DINOv2 on whole frames, version 1, " + images.fingerprint()),
        identity_(fmt::format("{}, with the text model {}", image_identity_, text.fingerprint())),
        features_(
            config, image_identity_,
            [this](const Array& frames, const auto& on_progress) { return image_features()(frames, on_progress); }),
        heads_(store_.root(), config, feature_width_, text_.width()) {}

  std::string identity() const override { return identity_; }

  void expect_fit(const std::vector<Footage>& episodes) const override {
    if (std::ranges::any_of(episodes, is_labelled)) return;
    throw InputError(
        "this encoder learns from captions, and the data holds no episodes of a task with a prompt. Add a task's "
        "folder to --data, or give --encoder xclip.");
  }

  void prepare(const std::vector<Footage>& episodes) override { features_.prepare(episodes); }

  NamedArrays fit(const std::vector<Footage>& episodes, int64_t seed) override {
    const Captions captions(episodes);
    Tensors sentences;
    for (const std::string& text : captions.texts) sentences.push_back(text_(text));
    LabelledClips data = sample_clips(episodes, captions);
    data.sentences = stack(sentences).array();
    data.sentence_labels = captions.text_labels;

    Store store(seed);
    JoiningHeads(store.root(), config_, feature_width_, text_.width()).train(data, seed);
    NamedArrays fitted = {{"sentences", data.sentences}};
    add_under("heads/", read_variables(store.variables()), fitted);
    return fitted;
  }

  void restore(const NamedArrays& fitted) override {
    write_variables(store_.variables(), part_under("heads/", fitted));
    const int64_t count = fitted.contains("sentences") ? fitted.at("sentences").size() / text_.width() : 1;
    sentences_ = saved_array(fitted, "sentences", DType::f32, {count, text_.width()});
  }

  Array clips(size_t episode) override { return clip_batches_(features_.of_episode(episode)); }
  Array embed_frames(const Array& frames) override { return clip_batches_(image_features()(frames)); }

  Array embed_text(const std::string& text) override { return heads_.embed_sentences(text_(text)).array(); }

  bool is_unfamiliar(const std::string& text) override {
    return max(sum(Tensor(sentences_) * text_(text), -1), 0).item() < kFarCosine;
  }

  void release_models() override {
    image_features_.reset();
    text_.release();
  }

 private:
  Batches& image_features() {
    if (!image_features_) image_features_ = Dinov2(image_model_, Weights(image_model_)).feature_batches();
    return *image_features_;
  }

  // Clips at equal distances through the labelled episodes, then through the others.
  LabelledClips sample_clips(const std::vector<Footage>& episodes, const Captions& captions) const {
    LabelledClips data;
    std::vector<float> kept;
    const int64_t clip_size = kClipFrames * feature_width_;
    for (const bool labelled : {true, false}) {
      int64_t total = 0, seen = 0;
      for (const Footage& episode : episodes)
        total += is_labelled(episode) == labelled ? episode.rows / kClipFrames : 0;
      for (size_t index = 0; index < episodes.size(); ++index) {
        if (is_labelled(episodes[index]) != labelled) continue;
        const std::vector<float> features = features_.of_episode(index).floats();
        for (auto end = clip_size; end <= std::ssize(features); end += clip_size, ++seen) {
          if ((seen + 1) * kMostTrainingClips / total == seen * kMostTrainingClips / total) continue;
          kept.insert(kept.end(), features.begin() + end - clip_size, features.begin() + end);
          data.clip_labels.push_back(labelled ? captions.labels.at(episodes[index].captions[0])
                                              : LabelledClips::kNoLabel);
        }
      }
    }
    data.features = Array(kept, {std::ssize(data.clip_labels), kClipFrames, feature_width_});
    return data;
  }

  GroundingConfig config_;
  PretrainedModel image_model_;
  int64_t feature_width_;
  SentenceEncoder text_;
  std::string image_identity_, identity_;
  FeatureCache features_;
  std::optional<Batches> image_features_;
  Store store_{0};
  JoiningHeads heads_;
  Batches clip_batches_{[this](const Tensor& features) {
                          return heads_.embed_clips(unflatten(features, 0, {-1, kClipFrames}));
                        },
                        kClipFrames,
                        {.cpu = 1, .gpu = 64},
                        {config_.width}};
  Array sentences_;  // The text model's vectors of the captions that the heads learned from.
};

}  // namespace

std::unique_ptr<ClipEncoder> paired_encoder(const GroundingConfig& config, const PretrainedModel& images,
                                            const PretrainedModel& text) {
  return std::make_unique<PairedEncoder>(config, images, text);
}

}  // namespace bricks
