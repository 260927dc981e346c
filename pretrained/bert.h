#pragma once

#include "pretrained/weights.h"

namespace bricks {

// BERT (Devlin et al., 2019) as a sentence encoder such as MiniLM: the mean of its last tokens.
class Bert {
 public:
  Bert(const PretrainedModel& model, Weights&& weights);

  static int64_t width(const PretrainedModel& model);

  std::vector<int32_t> tokenize(std::string_view text) const { return tokenizer_(text, positions_.shape()[0]); }
  Array embed(std::string_view text) const;  // [width], of unit length.

 private:
  TransformerConfig config_;
  Variable words_, positions_, segments_;
  Tokenizer tokenizer_;
  Transformer tower_;
};

}  // namespace bricks
