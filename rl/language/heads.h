#pragma once

#include "nn/transformer.h"
#include "rl/language/grounding.h"

namespace bricks {

// What heads learn from. A label stands for one task: its captions describe its clips.
struct LabelledClips {
  static constexpr float kNoLabel = -1;

  Array features;                  // f32 [clips, 8, feature width]
  std::vector<float> clip_labels;  // Those with a label come first; there is at least one.
  Array sentences;                 // f32 [captions, sentence width]
  std::vector<float> sentence_labels;
};

// Small networks that bring an image model's features and a text model's sentences into one space.
class JoiningHeads {
 public:
  JoiningHeads(const Scope& scope, const GroundingConfig& config, int64_t feature_width, int64_t sentence_width);

  Tensor embed_clips(const Tensor& features) const;       // [N, 8, feature width] -> [N, width], of unit length.
  Tensor embed_sentences(const Tensor& sentences) const;  // [..., sentence width] -> [..., width], of unit length.

  void train(const LabelledClips& data, int64_t seed) const;  // With a progress bar.

 private:
  Tensor standardized(const Tensor& features) const;

  GroundingConfig config_;
  std::vector<Param> parameters_;
  Variable feature_mean_, feature_scale_;
  Linear from_frames_;
  Param positions_;
  Transformer across_frames_;
  Linear from_clip_, from_sentence_;
};

}  // namespace bricks
