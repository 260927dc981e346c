#include "pretrained/model.h"

#include <fmt/core.h>

#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>

#include "pretrained/hub.h"
#include "tensor/io/cache.h"
#include "tensor/io/files.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;
using Architecture = PretrainedModel::Architecture;

[[noreturn]] void refuse_unsupported(const ModelConfig& config, const std::string& what, const std::string& supported) {
  throw InputError(
      fmt::format("{}: {} is not supported. Choose a model with {}.", config.file().string(), what, supported));
}

Architecture architecture_of(const ModelConfig& config) {
  const std::string type = config.text("model_type", "");
  const std::string positions = config.text("position_embedding_type", "absolute");
  if (positions != "absolute") refuse_unsupported(config, "position_embedding_type " + positions, "absolute positions");
  if (config.number("use_swiglu_ffn", 0) != 0) refuse_unsupported(config, "use_swiglu_ffn", "plain perceptrons");
  if (config.number("is_decoder", 0) != 0) refuse_unsupported(config, "is_decoder", "an encoder");
  if (type == "xclip") return Architecture::xclip;
  if (type == "bert") return Architecture::bert;
  if (type == "dinov2") return Architecture::dinov2;
  refuse_unsupported(config, fmt::format("the architecture \"{}\"", type), "model_type xclip, bert or dinov2");
}

}  // namespace

void refuse_model_file(const fs::path& file, const std::string& reason) {
  throw InputError(
      fmt::format("cannot use {}: {}. If it is damaged, delete it and download it again.", file.string(), reason));
}

ModelConfig::ModelConfig(fs::path file) : file_(std::move(file)) {
  using Json = nlohmann::json;
  const auto is_shallow = [](int depth, Json::parse_event_t, Json&) { return depth <= 8; };
  const Json parsed = Json::parse(read_file(file_, 16 << 20), is_shallow, /*allow_exceptions=*/false);
  if (!parsed.is_object()) refuse_model_file(file_, "it is not a JSON object");
  const Json flat = parsed.flatten();
  for (const auto& entry : flat.items()) {
    if (entry.value().is_string()) values_[entry.key()] = entry.value().get<std::string>();
    if (entry.value().is_number()) values_[entry.key()] = entry.value().get<double>();
    if (entry.value().is_boolean()) values_[entry.key()] = entry.value().get<bool>() ? 1. : 0.;
  }
}

ModelConfig ModelConfig::section(const std::string& name) const {
  ModelConfig inner = *this;
  inner.prefix_ += name + "/";
  return inner;
}

template <class T>
T ModelConfig::value(const std::string& key, T usual) const {
  const auto found = values_.find(prefix_ + key);
  if (found == values_.end()) return usual;
  if (!std::holds_alternative<T>(found->second)) refuse_model_file(file_, key + " has the wrong type");
  return std::get<T>(found->second);
}

double ModelConfig::number(const std::string& key, double usual) const { return value(key, usual); }

std::string ModelConfig::text(const std::string& key, const std::string& usual) const { return value(key, usual); }

int64_t ModelConfig::size(const std::string& key, int64_t usual) const {
  const double size = number(key, static_cast<double>(usual));
  if (size < 1 || size > 1e6 || size != std::floor(size))
    refuse_model_file(file_, key + " is not a whole number from 1 to 1e6");
  return static_cast<int64_t>(size);
}

std::function<Tensor(const Tensor&)> ModelConfig::activation(const std::string& key, const std::string& usual) const {
  const std::string name = text(key, usual);
  if (name == "gelu") return gelu;
  if (name == "quick_gelu") return [](const Tensor& x) { return x * sigmoid(1.702f * x); };
  refuse_unsupported(*this, fmt::format("the activation \"{}\"", name), "gelu or quick_gelu");
}

TransformerConfig ModelConfig::transformer(TransformerConfig usual, const std::string& usual_activation) const {
  usual.width = size("hidden_size", usual.width);
  usual.heads = size("num_attention_heads", usual.heads);
  usual.layers = size("num_hidden_layers", usual.layers);
  usual.hidden = size("intermediate_size", usual.hidden);
  usual.activation = activation("hidden_act", usual_activation);
  usual.norm.epsilon = number("layer_norm_eps", usual.norm.epsilon);
  usual.weights = init::constant(0);
  if (usual.width % usual.heads != 0) refuse_model_file(file_, "num_attention_heads does not divide hidden_size");
  return usual;
}

PretrainedModel::PretrainedModel(std::string name)
    : name_(std::move(name)), config_(file("config.json")), architecture_(architecture_of(config_)) {}

fs::path PretrainedModel::file(const std::string& name) const { return model_file(name_, name); }

Tokenizer PretrainedModel::tokenizer(int64_t vocabulary_size) const {
  const fs::path path = file("tokenizer.json");
  const std::string content = read_file(path, 256 << 20);
  try {
    Tokenizer tokenizer(content);
    if (tokenizer.vocabulary_size() > vocabulary_size) throw InputError("it has more tokens than the model");
    return tokenizer;
  } catch (const InputError& error) {
    refuse_model_file(path, error.what());
  }
}

std::string PretrainedModel::fingerprint() const {
  std::vector<fs::path> files = {config_.file()};
  if (architecture_ != Architecture::dinov2) files.push_back(file("tokenizer.json"));
  if (architecture_ != Architecture::bert) files.push_back(file("preprocessor_config.json"));
  files.push_back(file("model.safetensors"));
  std::string digests, block(1 << 20, '\0');
  for (const fs::path& path : files) {
    std::ifstream stream(path, std::ios::binary);
    while (stream.read(block.data(), std::ssize(block)).gcount() > 0) {
      digests += digest(std::string_view(block).substr(0, stream.gcount()));
    }
    if (!stream.eof()) refuse_model_file(path, "it cannot be read");
  }
  return digest(digests);
}

}  // namespace bricks
