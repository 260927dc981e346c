#include "nn/transformer.h"

#include <fmt/format.h>

#include <cmath>

namespace bricks {
namespace {

using NormPlace = TransformerConfig::NormPlace;

// The last `count` rows of x [..., rows, columns], unless it is broadcast along them.
Tensor last_rows(const Tensor& x, int64_t count) {
  return x.rank() < 2 || x.extent(-2) == 1 ? x : slice(x, -2, -count, x.extent(-2));
}

}  // namespace

Tensor attend(const Tensor& queries, const Tensor& keys, const Tensor& values, int64_t heads, const Tensor& bias,
              const Dropout& dropout) {
  const int64_t head_width = queries.extent(-1) / heads;
  const auto by_head = [&](const Tensor& x) { return transpose(unflatten(x, 2, {heads, head_width}), 1, 2); };
  const Tensor logits = matmul(by_head(queries), transpose(by_head(keys))) * (1 / std::sqrt(head_width)) + bias;
  return flatten(transpose(matmul(dropout(softmax(logits)), by_head(values)), 1, 2), 2);
}

// Finite, so that a query that sees nothing gets an average and not a NaN.
Tensor attention_mask(const Tensor& visible) { return where(visible, 0.f, -1e9f); }

Attention::Attention(const Scope& scope, const TransformerConfig& config)
    : heads_(config.heads),
      query_(scope / "query", config.width, config.width, config.weights, config.attention_bias),
      key_and_value_(scope / "key_and_value", config.width, 2 * config.width, config.weights, config.attention_bias),
      mix_(scope / "mix", config.width, config.width, config.weights, config.attention_bias) {
  if (config.width % config.heads != 0) {
    throw Error(fmt::format("{}: {} heads do not divide a width of {}", scope.path(), config.heads, config.width));
  }
}

Tensor Attention::operator()(const Tensor& tokens, const Tensor& context, const Tensor& bias,
                             const Dropout& dropout) const {
  const auto [keys, values] = split<2>(key_and_value_(context));
  return mix_(attend(query_(tokens), keys, values, heads_, bias, dropout));
}

TransformerBlock::TransformerBlock(const Scope& scope, const TransformerConfig& config)
    : path_(scope.path()),
      config_(config),
      attention_norm_(scope / "attention_norm", config.width, config.norm),
      perceptron_norm_(scope / "perceptron_norm", config.width, config.norm),
      attention_(scope, config),
      expand_(scope / "expand", config.width, config.hidden, config.weights, Bias::yes),
      contract_(scope / "contract", config.hidden, config.width, config.weights, Bias::yes) {}

Tensor TransformerBlock::operator()(const Tensor& x, int64_t wanted, const Tensor& bias, const Dropout& dropout,
                                    const Tensor& context) const {
  const Label label(path_);
  const auto attention = [&](const Tensor& tokens) {
    return dropout.derive(0)(attention_(last_rows(tokens, wanted), context.defined() ? context : tokens,
                                        last_rows(bias, wanted), dropout.derive(1)));
  };
  const auto perceptron = [&](const Tensor& tokens) {
    return dropout.derive(2)(contract_(config_.activation(expand_(tokens))));
  };

  if (config_.norm_place == NormPlace::before) {
    const Tensor mixed = last_rows(x, wanted) + attention(attention_norm_(x));
    return mixed + perceptron(perceptron_norm_(mixed));
  }
  const Tensor mixed = attention_norm_(last_rows(x, wanted) + attention(x));
  return perceptron_norm_(mixed + perceptron(mixed));
}

Transformer::Transformer(const Scope& scope, const TransformerConfig& config)
    : norm_place_(config.norm_place), norm_(scope / "norm", config.width, config.norm) {
  for (int64_t layer = 0; layer < config.layers; ++layer) {
    blocks_.emplace_back(scope / fmt::format("block{}", layer), config);
  }
}

Tensor Transformer::operator()(Tensor x, const Options& options) const {
  if (norm_place_ == NormPlace::after) x = norm_(x);
  for (int32_t layer = 0; layer < std::ssize(blocks_); ++layer) {
    const int64_t wanted = layer + 1 == std::ssize(blocks_) ? options.wanted.value_or(x.extent(1)) : x.extent(1);
    x = blocks_[layer](x, wanted, options.bias(layer), options.dropout.derive(layer));
  }
  return norm_place_ == NormPlace::before ? norm_(x) : x;
}

}  // namespace bricks
