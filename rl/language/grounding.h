#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "rl/settings.h"
#include "tensor/array.h"

// Clips and prompts as vectors, from a frozen pretrained encoder. docs/encoders.md describes the encoders.
//
// Tests need no download: tests/data/pretrained/{xclip,bert,dinov2} are tiny models with random weights.
//   encoder=<...>/xclip                            embedding.width=16
//   encoder=stored     encoder.text=<...>/bert     embedding.width as stored
//   encoder=<...>/dinov2  encoder.text=<...>/bert  any embedding.width; lower heads.updates
namespace bricks {

inline constexpr int64_t kClipFrames = 8;

// The trained heads that join an image model to a text model.
struct HeadsConfig {
  int64_t units = 256, batch = 256, updates = 5000;
  double rate = 3e-4, temperature = 0.07;
};

struct GroundingConfig {
  std::string encoder = "xclip";  // xclip, minilm-dinov2, stored, or a model's name or folder.
  int64_t width = 512;
  std::string text_encoder = {};  // For `stored` and for image models; "" is MiniLM.
  HeadsConfig heads = {};
  std::filesystem::path cache = {};  // Of embeddings. Empty: the usual folder, under $BRICKS_CACHE.
};

GroundingConfig declare_grounding(Settings& settings);  // Loads nothing.

std::string_view saved_text(const NamedArrays& saved, const std::string& key);  // As saved_array(), of any length.

// One episode, read lazily.
struct Footage {
  std::filesystem::path file;
  int64_t rows = 0;
  std::vector<std::string> captions;  // Of its folder: the prompt first, then paraphrases. May be empty.
  bool is_late = false;               // In the last quarter of a task folder, so the captions describe it.
  std::function<Array()> frames;      // u8 [rows, H, W, 3]
};

// Models run on the device that is current at construction, and load when they are first needed. Copies share them.
class Grounding {
 public:
  // Embeds whatever is not cached, with a progress bar, and fits what depends on the data: the mean, and X-CLIP's mean
  // patch tokens or the heads.
  Grounding(const GroundingConfig& config, const std::vector<Footage>& episodes, int64_t seed);
  // From save(), with clips() of these episodes and nothing fitted again. Throws InputError for another encoder or
  // preprocessing.
  Grounding(const GroundingConfig& config, const NamedArrays& saved, const std::vector<Footage>& episodes = {});

  NamedArrays save() const;  // Small; holds the identity of model and preprocessing.

  // f32 [rows / 8, width]. Clip k covers rows 8k..8k+7 and sees no other. It is centred on the data's mean and has unit
  // length, or is all zeros where a stored embedding is missing.
  Array clips(size_t episode) const;
  Array embed_frames(const Array& frames) const;  // The same for any u8 [rows, H, W, 3]. Not with `stored`.
  Array embed_vector(const Array& vector) const;  // f32 [width] as the encoder gives it -> centred, unit length.

  // f32 [width], unit length. With `stored` it is the text model's vector, padded with zeros or folded to the width,
  // and is not in the clips' space.
  Array embed_text(const std::string& text) const;
  bool is_unfamiliar(const std::string& text) const;  // The encoder has heads, and they learned from no text like it.

  bool embeds_frames() const;  // False with `stored`.
  bool is_zero_shot() const;   // Text and clips share a space that no label shaped: false with heads and `stored`.

  void release_models() const;  // Frees their memory (0.8 GB for X-CLIP) until they are next needed.

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace bricks
