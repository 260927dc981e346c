#pragma once

#include <filesystem>
#include <variant>

#include "nn/transformer.h"
#include "pretrained/tokenizer.h"

namespace bricks {

// Throws InputError for a model's file that cannot be used.
[[noreturn]] void refuse_model_file(const std::filesystem::path& file, const std::string& reason);

// One of a model's JSON files. Keys are paths: "vision_config/hidden_size", "image_mean/0". Files leave out what has
// its usual value, so the reader names that.
class ModelConfig {
 public:
  explicit ModelConfig(std::filesystem::path file);

  ModelConfig section(const std::string& name) const;
  double number(const std::string& key, double usual) const;  // A flag is 0 or 1.
  int64_t size(const std::string& key, int64_t usual) const;  // Positive.
  std::string text(const std::string& key, const std::string& usual) const;

  // From the usual keys (hidden_size, num_attention_heads and so on), for weights that will be loaded.
  TransformerConfig transformer(TransformerConfig usual, const std::string& usual_activation) const;
  std::function<Tensor(const Tensor&)> activation(const std::string& key, const std::string& usual) const;

  const std::filesystem::path& file() const { return file_; }

 private:
  template <class T>
  T value(const std::string& key, T usual) const;

  std::filesystem::path file_;
  std::string prefix_ = "/";
  std::map<std::string, std::variant<double, std::string>> values_;
};

// A Hugging Face model, by name or folder. Making one reads only its config.json.
class PretrainedModel {
 public:
  enum class Architecture : uint8_t { xclip, bert, dinov2 };

  explicit PretrainedModel(std::string name);  // Throws InputError for any other architecture.

  const std::string& name() const { return name_; }
  Architecture architecture() const { return architecture_; }
  const ModelConfig& config() const { return config_; }
  std::filesystem::path file(const std::string& name) const;  // Downloads it if need be.

  Tokenizer tokenizer(int64_t vocabulary_size) const;
  // A hash of the content of all files that the model is run from, wherever they lie.
  std::string fingerprint() const;

 private:
  std::string name_;
  ModelConfig config_;
  Architecture architecture_;
};

}  // namespace bricks
