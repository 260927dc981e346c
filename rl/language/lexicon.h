#pragma once

#include <optional>

#include "rl/language/grounding.h"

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
  Lexicon(const GroundingConfig& config, const NamedArrays& saved);  // From save(). It cannot annotate().

  NamedArrays save() const;

  const Grounding& grounding() const { return grounding_; }
  const std::vector<std::string>& prompts() const { return prompts_; }  // One for each topic of the data.
  const Array& table() const { return table_; }  // [1 + captions, d]: zeros, and then each caption's embedding.

  // What PromptedModel needs with each row of an episode. Paraphrases take turns, clip by clip.
  NamedArrays annotate(size_t episode) const;

  // `prompt` is text, or names a clip (.npz, .gif, .png, .jpg) or a vector (.npy).
  EmbeddedPrompt embed(const std::string& prompt) const;

  struct Match {
    std::string caption;
    double cosine = -1;
  };
  Match nearest_caption(const Array& embedding) const;

 private:
  Array embed_text(const std::string& text) const;

  struct Label {
    int64_t rows;
    std::vector<size_t> captions;  // Rows of the table.
    bool is_described;
    std::optional<size_t> embedded;  // Its number among the episodes that are.
  };

  Grounding grounding_;
  std::vector<std::string> prompts_, captions_;
  std::vector<Label> labels_;
  // Texts share a large component, as clips do, and it is another one. Taking away each side's mean closes that gap.
  Array text_mean_;
  Array table_;
};

}  // namespace bricks
