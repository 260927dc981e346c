#pragma once

#include <functional>

#include "pretrained/model.h"

namespace bricks {

// The text side of any supported model, loaded at its first use.
class SentenceEncoder {
 public:
  explicit SentenceEncoder(PretrainedModel model);  // Throws InputError if it has none.

  int64_t width() const;
  Tensor operator()(const std::string& text);  // [width], of unit length.
  void release() { embed_ = nullptr; }

 private:
  PretrainedModel model_;
  std::function<Array(const std::string&)> embed_;
};

}  // namespace bricks
