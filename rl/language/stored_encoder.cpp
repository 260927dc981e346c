// The embeddings that GenRL's episode files hold. Row t of `clip_video` covers frames t - 7 to t.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "pretrained/unit_length.h"
#include "rl/language/clip_encoder.h"
#include "rl/language/sentence_encoder.h"
#include "tensor/io/npz.h"

namespace bricks {
namespace {

const std::string kStoredKey = "clip_video";

class StoredEncoder final : public ClipEncoder {
 public:
  StoredEncoder(const GroundingConfig& config, const PretrainedModel& text)
      : width_(config.width), text_(text), identity_("stored, with the text model " + text.fingerprint()) {}

  std::string identity() const override { return identity_; }
  bool embeds_frames() const override { return false; }

  void prepare(const std::vector<Footage>& episodes) override {
    episodes_ = episodes;
    for (const Footage& episode : episodes) {
      const std::string file = episode.file.string();
      const auto shapes = read_npz_shapes(episode.file, {kStoredKey});
      if (!shapes.contains(kStoredKey)) {
        throw InputError(fmt::format("{} holds no {}. Give --encoder xclip to embed its frames.", file, kStoredKey));
      }
      const Shape& shape = shapes.at(kStoredKey);
      if (shape.size() != 2 || shape[0] != episode.rows) {
        throw InputError(
            fmt::format("{}: {} is {}, not one vector for each of {} rows. Remove the file, or give --encoder xclip.",
                        file, kStoredKey, to_string(shape), episode.rows));
      }
      if (shape[1] != width_) {
        throw InputError(fmt::format("{0}: {1} is {2} wide, not {3}. Give --embedding.width {2}.", file, kStoredKey,
                                     shape[1], width_));
      }
    }
  }

  Array clips(size_t index) override {
    const Footage& episode = episodes_.at(index);
    const std::vector<float> rows = read_npz(episode.file, {kStoredKey}).at(kStoredKey).floats();
    std::vector<float> clips;
    for (auto end = kClipFrames * width_; end <= std::ssize(rows); end += kClipFrames * width_) {
      clips.insert(clips.end(), rows.begin() + end - width_, rows.begin() + end);
    }
    if (!std::ranges::all_of(clips, [](float value) { return std::isfinite(value); })) {
      throw InputError(fmt::format("{}: {} holds NaN or infinity. Remove the file, or give --encoder xclip.",
                                   episode.file.string(), kStoredKey));
    }
    return {clips, {episode.rows / kClipFrames, width_}};
  }

  Array embed_frames(const Array& /*frames*/) override {
    throw InputError(
        "the model behind stored embeddings is not at hand, so frames cannot be embedded. Give the prompt as text, or "
        "as a .npy vector from that model.");
  }

  // A learned map takes text to the clips' space, so any fixed way of reaching the width will do.
  Array embed_text(const std::string& text) override {
    const Tensor padded = pad(text_(text), 0, 0, (width_ - text_.width() % width_) % width_);
    return unit_length(sum(reshape(padded, {-1, width_}), 0)).array();
  }

  void release_models() override { text_.release(); }

 private:
  int64_t width_;
  SentenceEncoder text_;
  std::string identity_;
  std::vector<Footage> episodes_;
};

}  // namespace

std::unique_ptr<ClipEncoder> stored_encoder(const GroundingConfig& config, const PretrainedModel& text) {
  return std::make_unique<StoredEncoder>(config, text);
}

}  // namespace bricks
