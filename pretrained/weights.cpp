#include "pretrained/weights.h"

#include <fmt/core.h>

#include "tensor/io/safetensors.h"

namespace bricks {
namespace {

std::string below(const std::string& name, const std::string& part) { return part.empty() ? "" : name + "." + part; }

}  // namespace

Weights::Weights(const PretrainedModel& model) : file_(model.file("model.safetensors")) {
  NamedArrays stored;
  try {
    stored = read_safetensors(file_).arrays;
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}. If it is damaged, delete it and download it again.", error.what()));
  }
  // A model that was saved with a task's head has its type before every name, and early ones call a norm's parts
  // gamma and beta.
  const std::string prefix = model.config().text("model_type", "") + ".";
  for (auto& [stored_name, values] : stored) {
    std::string name = stored_name.substr(stored_name.starts_with(prefix) ? prefix.size() : 0);
    if (name.ends_with(".gamma")) name.replace(name.rfind('.'), name.size(), ".weight");
    if (name.ends_with(".beta")) name.replace(name.rfind('.'), name.size(), ".bias");
    arrays_[name] = std::move(values);
  }
}

const Array& Weights::find(const std::string& name, const Shape& shape) const {
  const auto found = arrays_.find(name);
  if (found == arrays_.end()) refuse_model_file(file_, "it lacks " + name);
  if (found->second.shape() != shape) {
    refuse_model_file(file_, fmt::format("{} is {}, but config.json implies {}", name, to_string(found->second.shape()),
                                         to_string(shape)));
  }
  return found->second;
}

Tensor Weights::array(const std::string& name, const Shape& shape) const {
  return Tensor(find(name, shape).converted(DType::f32));
}

void Weights::set(const Scope& scope, const std::string& parameter, const Tensor& value) {
  store_.variables().at((scope / parameter).path()).assign(value);
}

void Weights::fill_linear(const Scope& scope, const std::vector<std::string>& names, int64_t inputs, int64_t outputs,
                          const std::string& scale) {
  const Tensor factor = scale.empty() ? Tensor(1.f) : array(scale, {outputs});
  const bool has_bias = store_.variables().contains((scope / "bias").path());
  Tensors weights, biases;
  for (const std::string& name : names) {
    weights.push_back(transpose(array(name + ".weight", {outputs, inputs})) * factor);
    if (has_bias) biases.push_back(array(name + ".bias", {outputs}) * factor);
  }
  set(scope, "weight", concat(weights));
  if (has_bias) set(scope, "bias", concat(biases));
}

void Weights::fill_norm(const Scope& scope, const std::string& name, int64_t width) {
  set(scope, "gain", array(name + ".weight", {width}));
  set(scope, "shift", array(name + ".bias", {width}));
}

void Weights::fill_attention(const Scope& scope, const std::string& name, int64_t width, const BlockNames& names) {
  if (!arrays_.contains(below(name, names.query) + ".bias")) {  // Some models have a bias only after the attention.
    for (const std::string& part : {names.query, names.key, names.value})
      arrays_.try_emplace(below(name, part) + ".bias", DType::f32, Shape{width});
  }
  fill_linear(scope / "query", {below(name, names.query)}, width, width);
  fill_linear(scope / "key_and_value", {below(name, names.key), below(name, names.value)}, width, width);
  fill_linear(scope / "mix", {below(name, names.mix)}, width, width, below(name, names.attention_scale));
}

void Weights::fill_block(const Scope& scope, const std::string& name, const TransformerConfig& config,
                         const BlockNames& names) {
  fill_attention(scope, name, config.width, names);
  fill_linear(scope / "expand", {below(name, names.expand)}, config.width, config.hidden);
  fill_linear(scope / "contract", {below(name, names.contract)}, config.hidden, config.width,
              below(name, names.perceptron_scale));
  fill_norm(scope / "attention_norm", below(name, names.attention_norm), config.width);
  fill_norm(scope / "perceptron_norm", below(name, names.perceptron_norm), config.width);
}

// Each of these checks a shape first, so that a wrong config.json cannot ask for more memory than the file fills.

Linear Weights::linear(const std::string& name, int64_t inputs, int64_t outputs, Bias bias) {
  find(name + ".weight", {outputs, inputs});
  Linear layer(store_.root() / name, inputs, outputs, init::constant(0), bias);
  fill_linear(store_.root() / name, {name}, inputs, outputs);
  return layer;
}

Linear Weights::patch_embedding(const std::string& name, int64_t patch, int64_t outputs, Bias bias) {
  const Tensor kernel = array(name + ".weight", {outputs, 3, patch, patch});
  arrays_[name + ".weight"] = flatten(permute(kernel, {0, 2, 3, 1}), 1).array();
  return linear(name, patch * patch * 3, outputs, bias);
}

Norm Weights::norm(const std::string& name, int64_t width, const LayerStyle& style) {
  Norm layer(store_.root() / name, width, style);
  fill_norm(store_.root() / name, name, width);
  return layer;
}

Attention Weights::attention(const std::string& name, const TransformerConfig& config, const BlockNames& names) {
  find(below(name, names.query) + ".weight", {config.width, config.width});
  Attention layer(store_.root() / name, config);
  fill_attention(store_.root() / name, name, config.width, names);
  return layer;
}

TransformerBlock Weights::block(const std::string& name, const TransformerConfig& config, const BlockNames& names) {
  find(below(name, names.expand) + ".weight", {config.hidden, config.width});
  TransformerBlock layer(store_.root() / name, config);
  fill_block(store_.root() / name, name, config, names);
  return layer;
}

Transformer Weights::transformer(const std::string& layers, const std::string& norm, const TransformerConfig& config,
                                 const BlockNames& names) {
  find(fmt::format("{}.{}.{}.weight", layers, config.layers - 1, names.expand), {config.hidden, config.width});
  const Scope scope = store_.root() / layers;
  Transformer stack(scope, config);
  for (int64_t layer = 0; layer < config.layers; ++layer) {
    fill_block(scope / fmt::format("block{}", layer), fmt::format("{}.{}", layers, layer), config, names);
  }
  fill_norm(scope / "norm", norm, config.width);
  return stack;
}

}  // namespace bricks
