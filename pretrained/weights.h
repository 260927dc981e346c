#pragma once

#include "pretrained/model.h"

namespace bricks {

// What one family of models calls the parts of a transformer block.
struct BlockNames {
  std::string query, key, value, mix, expand, contract, attention_norm, perceptron_norm;
  std::string attention_scale = {}, perceptron_scale = {};  // LayerScale, which is folded into the map before it.
};

// Makes our layers from a model.safetensors, on the current device. The layers outlive it. Names are PyTorch's, and an
// array that is missing or has another shape is an InputError.
class Weights {
 public:
  explicit Weights(const PretrainedModel& model);

  Tensor array(const std::string& name, const Shape& shape) const;  // f32
  Variable keep(const Tensor& value) const { return Variable(value.array()); }

  Linear linear(const std::string& name, int64_t inputs, int64_t outputs, Bias bias);
  // A convolution whose stride is its kernel, as a map on the result of space_to_depth().
  Linear patch_embedding(const std::string& name, int64_t patch, int64_t outputs, Bias bias);
  Norm norm(const std::string& name, int64_t width, const LayerStyle& style);
  Attention attention(const std::string& name, const TransformerConfig& config, const BlockNames& names);
  TransformerBlock block(const std::string& name, const TransformerConfig& config, const BlockNames& names);
  // Block i is `layers`.i, and `norm` is the one outside the blocks.
  Transformer transformer(const std::string& layers, const std::string& norm, const TransformerConfig& config,
                          const BlockNames& names);

 private:
  const Array& find(const std::string& name, const Shape& shape) const;
  void set(const Scope& scope, const std::string& parameter, const Tensor& value);
  // Several maps of `outputs` each lie side by side.
  void fill_linear(const Scope& scope, const std::vector<std::string>& names, int64_t inputs, int64_t outputs,
                   const std::string& scale = {});
  void fill_norm(const Scope& scope, const std::string& name, int64_t width);
  void fill_attention(const Scope& scope, const std::string& name, int64_t width, const BlockNames& names);
  void fill_block(const Scope& scope, const std::string& name, const TransformerConfig& config,
                  const BlockNames& names);

  std::filesystem::path file_;
  NamedArrays arrays_;
  Store store_{0};
};

}  // namespace bricks
