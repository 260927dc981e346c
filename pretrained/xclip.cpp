#include "pretrained/xclip.h"

#include <fmt/core.h>

#include <algorithm>

#include "pretrained/unit_length.h"
#include "tensor/float32_scope.h"

namespace bricks {
namespace {

constexpr Batches::Items kClipsAtOnce = {.cpu = 4, .gpu = 32};

BlockNames clip_names(const std::string& attention = "self_attn") {
  return {attention + ".q_proj",
          attention + ".k_proj",
          attention + ".v_proj",
          attention + ".out_proj",
          "mlp.fc1",
          "mlp.fc2",
          "layer_norm1",
          "layer_norm2"};
}

BlockNames prompting_names() {
  return {"cross_attn.q_proj",
          "cross_attn.k_proj",
          "cross_attn.v_proj",
          "cross_attn.proj",
          "mlp.0",
          "mlp.3",
          "norm1",
          "norm3"};
}

// Blocks give their last tokens, so the class token goes last. Attention knows no order.
Tensor first_row_last(const Tensor& x) { return concat({slice(x, 0, 1, x.extent(0)), slice(x, 0, 0, 1)}, 0); }

}  // namespace

XclipConfig::XclipConfig(const ModelConfig& config) : width(config.size("projection_dim", 512)) {
  const ModelConfig seeing = config.section("vision_config"), reading = config.section("text_config");
  frames = seeing.size("num_frames", 8);
  side = seeing.size("image_size", 224);
  patch = seeing.size("patch_size", 32);
  vocabulary = reading.size("vocab_size", 49408);
  longest_text = reading.size("max_position_embeddings", 77);
  vision = seeing.transformer({.width = 768, .heads = 12, .layers = 12, .hidden = 3072}, "quick_gelu");
  text = reading.transformer({.width = 512, .heads = 8, .layers = 12, .hidden = 2048}, "quick_gelu");

  across_frames = vision;
  across_frames.width = width;
  across_frames.heads = seeing.size("mit_num_attention_heads", 8);
  across_frames.layers = seeing.size("mit_num_hidden_layers", 1);
  across_frames.hidden = seeing.size("mit_intermediate_size", 2048);

  prompting = text;
  prompting.width = width;
  prompting.heads = config.size("prompt_num_attention_heads", 8);
  prompting.layers = config.size("prompt_layers", 2);
  prompting.hidden = 4 * width;
  prompting.activation = config.activation("prompt_hidden_act", "quick_gelu");
  if (side % patch != 0 || width % across_frames.heads != 0 || width % prompting.heads != 0) {
    refuse_model_file(config.file(), "the patches do not divide the image, or the heads projection_dim");
  }
}

XclipVideo::XclipVideo(const PretrainedModel& model, Weights&& weights)
    : config_(model.config()),
      preprocess_(model, config_.side),
      embed_patches_(weights.patch_embedding("vision_model.embeddings.patch_embedding", config_.patch,
                                             config_.vision.width, Bias::no)),
      project_(weights.linear("visual_projection", config_.vision.width, config_.width, Bias::no)),
      class_token_(weights.keep(weights.array("vision_model.embeddings.class_embedding", {config_.vision.width}))),
      positions_(weights.keep(first_row_last(weights.array("vision_model.embeddings.position_embedding.weight",
                                                           {config_.patches() + 1, config_.vision.width})))),
      frame_positions_(weights.keep(weights.array("mit.position_embedding", {1, config_.frames, config_.width}))),
      patch_projection_(
          weights.keep(weights.array("prompts_visual_projection", {config_.vision.width, config_.width}))),
      first_norm_(weights.norm("vision_model.pre_layernorm", config_.vision.width, config_.vision.norm)),
      class_norm_(weights.norm("vision_model.post_layernorm", config_.vision.width, config_.vision.norm)),
      patch_norm_(weights.norm("prompts_visual_layernorm", config_.vision.width, config_.vision.norm)) {
  const TransformerConfig& vision = config_.vision;
  for (int64_t index = 0; index < vision.layers; ++index) {
    const std::string name = fmt::format("vision_model.encoder.layers.{}", index);
    layers_.push_back(
        {weights.linear(name + ".message_fc", vision.width, vision.width, Bias::yes),
         weights.norm(name + ".message_ln", vision.width, vision.norm),
         weights.attention(name + ".message_attn", vision, {"q_proj", "k_proj", "v_proj", "out_proj", "", "", "", ""}),
         weights.block(name, vision, clip_names())});
  }
  for (int64_t index = 0; index < config_.across_frames.layers; ++index) {
    across_frames_.push_back(
        weights.block(fmt::format("mit.encoder.layers.{}", index), config_.across_frames, clip_names()));
  }
}

// [clips * frames, wanted, vision width]: the last `wanted` of each frame's patch tokens and class token.
Tensor XclipVideo::tokens(const Tensor& frames, int64_t wanted) const {
  const Tensor patches =
      embed_patches_(flatten(space_to_depth(preprocess_(frames), static_cast<int>(config_.patch)), 1, 2));
  const Tensor class_token = broadcast_to(class_token_.value(), {frames.extent(0), 1, config_.vision.width});
  Tensor x = first_norm_(concat({patches, class_token}, 1) + positions_.value());
  for (const Layer& layer : layers_) {
    // The class tokens of a clip's frames confer, and each frame then attends to its message as to one more token.
    const Tensor sent = unflatten(layer.to_message(select(x, 1, -1)), 0, {-1, config_.frames});
    const Tensor normed = layer.message_norm(sent);
    const Tensor message = unsqueeze(flatten(sent + layer.exchange(normed, normed), 0, 1), 1);
    x = layer.block(concat({message, x}, 1), &layer == &layers_.back() ? wanted : x.extent(1));
  }
  return x;
}

Tensor XclipVideo::embed(const Tensor& frames) const {
  const Tensor each = reshape(project_(class_norm_(tokens(frames, 1))), {-1, config_.frames, config_.width});
  Tensor x = each + frame_positions_.value();
  for (const TransformerBlock& block : across_frames_) x = block(x, config_.frames);
  return unit_length(mean(x + each, 1));
}

Tensor XclipVideo::patch_tokens(const Tensor& frames) const {
  const Tensor patches = patch_norm_(slice(tokens(frames, config_.patches() + 1), 1, 0, config_.patches()));
  return matmul(mean(unflatten(patches, 0, {-1, config_.frames}), 1), patch_projection_.value());
}

Batches XclipVideo::embedding_batches() const {
  return {[self = *this](const Tensor& frames) { return self.embed(frames); },
          config_.frames,
          kClipsAtOnce,
          {config_.width}};
}

Batches XclipVideo::patch_token_batches() const {
  return {[self = *this](const Tensor& frames) { return self.patch_tokens(frames); },
          config_.frames,
          kClipsAtOnce,
          {config_.patches(), config_.width}};
}

XclipText::XclipText(const PretrainedModel& model, Weights&& weights)
    : config_(model.config()),
      tokenizer_(model.tokenizer(config_.vocabulary)),
      words_(weights.keep(
          weights.array("text_model.embeddings.token_embedding.weight", {config_.vocabulary, config_.text.width}))),
      positions_(weights.keep(weights.array("text_model.embeddings.position_embedding.weight",
                                            {config_.longest_text, config_.text.width}))),
      prompt_scale_(weights.keep(weights.array("prompts_generator.alpha", {config_.width}))),
      tower_(
          weights.transformer("text_model.encoder.layers", "text_model.final_layer_norm", config_.text, clip_names())),
      project_(weights.linear("text_projection", config_.text.width, config_.width, Bias::no)),
      patch_norm_(weights.norm("prompts_generator.layernorm", config_.width, config_.vision.norm)) {
  for (int64_t index = 0; index < config_.prompting.layers; ++index) {
    prompting_.push_back(
        weights.block(fmt::format("prompts_generator.decoder.{}", index), config_.prompting, prompting_names()));
  }
}

Array XclipText::embed(std::string_view text, const Tensor& patch_tokens) const {
  const Float32Scope exact;
  // The tower is causal and is read at the first end token, so nothing after that matters.
  std::vector<int32_t> ids = tokenize(text);
  ids.erase(std::ranges::find(ids, ids.back()) + 1, ids.end());
  const int64_t count = std::ssize(ids);
  const Tensor words = take(words_.value(), Tensor(Array(ids, {1, count}))) + slice(positions_.value(), 0, 0, count);
  const Tensor causal = attention_mask(arange(count) <= unsqueeze(arange(count), 1));
  const Tensor plain = project_(tower_(words, {.bias = [&](int64_t) { return causal; }, .wanted = 1}));
  if (!patch_tokens.defined()) return unit_length(flatten(plain)).array();

  const Tensor seen = unsqueeze(patch_norm_(patch_tokens), 0);
  Tensor adapted = plain;
  for (const TransformerBlock& block : prompting_) adapted = block(adapted, 1, 0.f, {}, seen);
  return unit_length(flatten(plain + prompt_scale_.value() * adapted)).array();
}

}  // namespace bricks
