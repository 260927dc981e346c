#pragma once

#include "nn/dropout.h"
#include "nn/layers.h"
#include "nn/special.h"
#include "tensor/random.h"

namespace bricks {

// Attention of queries [N, Q, width] over keys and values [N, K, width], in `heads` equal slices of the width.
// `bias` is added to the logits [N, heads, Q, K], and may be anything that broadcasts to them.
Tensor attend(const Tensor& queries, const Tensor& keys, const Tensor& values, int64_t heads, const Tensor& bias = 0.f,
              const Dropout& dropout = {});

// A bias that hides the keys where `visible` is 0.
Tensor attention_mask(const Tensor& visible);

struct TransformerConfig {
  enum class NormPlace : bool {
    before,  // x + f(norm(x)), and one more norm after the last block: GPT-2, ViT, CLIP.
    after,   // norm(x + f(x)), and one more norm before the first block: BERT.
  };

  int64_t width = 0, heads = 0, layers = 0;
  int64_t hidden = 0;  // Width inside each block's perceptron.
  std::function<Tensor(const Tensor&)> activation = gelu;
  LayerStyle norm = {LayerStyle::Family::layer_norm, 1e-5};
  NormPlace norm_place = NormPlace::before;
  Bias attention_bias = Bias::yes;  // In the four linear maps around the attention.
  Initializer weights = init::normal(0.02);
};

// attend(), with linear maps before and after it.
class Attention {
 public:
  Attention(const Scope& scope, const TransformerConfig& config);

  // Each of `tokens` [N, Q, width] reads `context` [N, K, width].
  Tensor operator()(const Tensor& tokens, const Tensor& context, const Tensor& bias = 0.f,
                    const Dropout& dropout = {}) const;

 private:
  int64_t heads_;
  Linear query_, key_and_value_, mix_;
};

// Self-attention, then a perceptron, each on a residual branch.
class TransformerBlock {
 public:
  TransformerBlock(const Scope& scope, const TransformerConfig& config);

  // [N, tokens, width] -> [N, wanted, width]: the results for the last `wanted` tokens.
  // Given a `context` [N, K, width], the tokens attend to that and not to each other.
  Tensor operator()(const Tensor& x, int64_t wanted, const Tensor& bias = 0.f, const Dropout& dropout = {},
                    const Tensor& context = {}) const;

 private:
  std::string path_;
  TransformerConfig config_;
  Norm attention_norm_, perceptron_norm_;
  Attention attention_;
  Linear expand_, contract_;
};

// A stack of blocks. Embeddings and positions are the caller's.
class Transformer {
 public:
  struct Options {
    // For each layer, what is added to its logits [N, heads, tokens, tokens]: masks and relative positions.
    std::function<Tensor(int64_t layer)> bias = [](int64_t) { return Tensor(0.f); };
    Dropout dropout = {};
    std::optional<int64_t> wanted = {};  // Gives only so many of the last tokens, which spares most of the last block.
  };

  Transformer(const Scope& scope, const TransformerConfig& config);

  Tensor operator()(Tensor x, const Options& options) const;  // [N, tokens, width] -> [N, wanted, width]

 private:
  TransformerConfig::NormPlace norm_place_;
  std::vector<TransformerBlock> blocks_;
  Norm norm_;
};

}  // namespace bricks
