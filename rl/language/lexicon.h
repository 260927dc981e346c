#pragma once

#include <optional>

#include "rl/language/grounding.h"
#include "tensor/tensor.h"

namespace bricks {

// The keys of Lexicon::annotate(), each [rows, ...].
inline constexpr const char* kCaptionNumberKey = "caption_number";  // [1]: a row of Lexicon::table().
inline constexpr const char* kDescribedKey = "described";           // [1]: whether that caption describes the episode.

// A prompt's embedding [d].
struct EmbeddedPrompt {
  Array embedding;
  bool is_clip = false;
};

// A pretrained encoder fitted to one body's data, and the captions of that data.
class Lexicon {
 public:
  // Embeds the captions, and those episodes that have `frames`. `task` tells the body.
  Lexicon(const GroundingConfig& config, const std::vector<Footage>& episodes, const std::string& task, int64_t seed);
  // From save(), with nothing fitted again. To annotate(), it needs the episodes that it was made with.
  Lexicon(const GroundingConfig& config, const NamedArrays& saved, const std::vector<Footage>& episodes = {});

  const NamedArrays& save() const { return saved_; }

  const Grounding& grounding() const { return grounding_; }
  const std::vector<std::string>& prompts() const { return labels_.prompts; }  // One for each topic of the data.
  const Array& table() const { return saved_.at("table"); }  // [1 + captions, d]: zeros, then each caption's embedding.

  // What PromptedModel needs with each row of an episode. Paraphrases take turns, clip by clip.
  NamedArrays annotate(size_t episode) const;

  // `prompt` is text, or names a clip (.npz, .gif, .png, .jpg) or a vector (.npy).
  EmbeddedPrompt embed(const std::string& prompt) const;

  struct Match {
    std::string caption;
    double cosine = -1;
  };
  Match nearest_caption(const Array& embedding) const;  // Of those that describe episodes.

 private:
  struct Label {
    int64_t rows;
    std::vector<size_t> captions;  // Rows of the table.
    bool is_described;
    std::optional<size_t> embedded;  // Its number among the episodes that are.
  };

  struct Labels {
    explicit Labels(const std::vector<Footage>& footage);  // Throws InputError if there are too many captions.

    std::vector<Label> episodes;
    std::vector<std::string> prompts, captions;
    std::vector<std::string> unlearned;  // The captions that describe no embedded episode, and only steer the routers.
  };

  static Labels saved_labels(const NamedArrays& saved, const std::vector<Footage>& episodes);
  Tensor centred(const Tensor& text) const;
  int64_t width() const { return table().shape()[1]; }

  Labels labels_;  // First, so that wrong captions are refused before anything is embedded.
  Grounding grounding_;
  NamedArrays saved_;
};

}  // namespace bricks
