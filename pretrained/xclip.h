#pragma once

#include "pretrained/batches.h"
#include "pretrained/pixels.h"
#include "pretrained/weights.h"

// X-CLIP (Ni et al., 2022): CLIP whose frames exchange messages. Its two sides load separately.
namespace bricks {

struct XclipConfig {
  TransformerConfig vision, across_frames, text, prompting;
  int64_t width, frames, side, patch, vocabulary, longest_text;

  explicit XclipConfig(const ModelConfig& config);
  int64_t patches() const { return (side / patch) * (side / patch); }
};

class XclipVideo {
 public:
  XclipVideo(const PretrainedModel& model, Weights&& weights);

  const XclipConfig& config() const { return config_; }

  // Both take u8 [clips * frames, H, W, 3].
  Tensor embed(const Tensor& frames) const;         // [clips, width], of unit length.
  Tensor patch_tokens(const Tensor& frames) const;  // [clips, patches, width]: what XclipText attends to.

  // The same, for any number of frames.
  Batches embedding_batches() const;
  Batches patch_token_batches() const;

 private:
  struct Layer {
    Linear to_message;
    Norm message_norm;
    Attention exchange;
    TransformerBlock block;
  };

  Tensor tokens(const Tensor& frames, int64_t wanted) const;

  XclipConfig config_;
  Preprocessor preprocess_;
  Linear embed_patches_, project_;
  Variable class_token_, positions_, frame_positions_, patch_projection_;
  Norm first_norm_, class_norm_, patch_norm_;
  std::vector<Layer> layers_;
  std::vector<TransformerBlock> across_frames_;
};

class XclipText {
 public:
  XclipText(const PretrainedModel& model, Weights&& weights);

  std::vector<int32_t> tokenize(std::string_view text) const { return tokenizer_(text, config_.longest_text); }
  // [width], of unit length. X-CLIP adapts a text to a video's `patch_tokens` [patches, width]; without them, this is
  // the text tower alone.
  Array embed(std::string_view text, const Tensor& patch_tokens = {}) const;

 private:
  XclipConfig config_;
  Tokenizer tokenizer_;
  Variable words_, positions_, prompt_scale_;
  Transformer tower_;
  Linear project_;
  Norm patch_norm_;
  std::vector<TransformerBlock> prompting_;
};

}  // namespace bricks
