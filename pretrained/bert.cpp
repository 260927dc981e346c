#include "pretrained/bert.h"

#include "pretrained/unit_length.h"
#include "tensor/float32_scope.h"

namespace bricks {
namespace {

TransformerConfig bert_config(const PretrainedModel& model) {
  return model.config().transformer({.width = 768,
                                     .heads = 12,
                                     .layers = 12,
                                     .hidden = 3072,
                                     .norm = {.epsilon = 1e-12},
                                     .norm_place = TransformerConfig::NormPlace::after},
                                    "gelu");
}

Variable table(const Weights& weights, const std::string& kind, int64_t rows, int64_t width) {
  return weights.keep(weights.array("embeddings." + kind + "_embeddings.weight", {rows, width}));
}

}  // namespace

Bert::Bert(const PretrainedModel& model, Weights&& weights)
    : config_(bert_config(model)),
      words_(table(weights, "word", model.config().size("vocab_size", 30522), config_.width)),
      positions_(table(weights, "position", model.config().size("max_position_embeddings", 512), config_.width)),
      segments_(table(weights, "token_type", model.config().size("type_vocab_size", 2), config_.width)),
      tokenizer_(model.tokenizer(words_.shape()[0])),
      tower_(weights.transformer(
          "encoder.layer", "embeddings.LayerNorm", config_,
          {"attention.self.query", "attention.self.key", "attention.self.value", "attention.output.dense",
           "intermediate.dense", "output.dense", "attention.output.LayerNorm", "output.LayerNorm"})) {}

int64_t Bert::width(const PretrainedModel& model) { return bert_config(model).width; }

Array Bert::embed(std::string_view text) const {
  const Float32Scope exact;
  const std::vector<int32_t> ids = tokenize(text);
  const int64_t count = std::ssize(ids);
  const Tensor words = take(words_.value(), Tensor(Array(ids, {1, count})));
  const Tensor tokens = tower_(words + select(segments_.value(), 0, 0) + slice(positions_.value(), 0, 0, count), {});
  return unit_length(flatten(mean(tokens, 1))).array();
}

}  // namespace bricks
