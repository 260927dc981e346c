#include "rl/language/grounding.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "rl/checkpoint.h"
#include "rl/language/clip_encoder.h"
#include "tensor/io/files.h"

namespace bricks {
namespace {

constexpr const char* kXclip = "microsoft/xclip-base-patch32";
constexpr const char* kDinov2 = "facebook/dinov2-small";
constexpr const char* kMiniLm = "sentence-transformers/all-MiniLM-L6-v2";

std::unique_ptr<ClipEncoder> make_encoder(const GroundingConfig& config) {
  const auto text_model = [&] { return PretrainedModel(config.text_encoder.empty() ? kMiniLm : config.text_encoder); };
  if (config.encoder == "stored") return stored_encoder(config, text_model());
  const PretrainedModel model(
      config.encoder == "xclip" ? kXclip : (config.encoder == "minilm-dinov2" ? kDinov2 : config.encoder));
  if (model.architecture() == PretrainedModel::Architecture::dinov2) return paired_encoder(config, model, text_model());
  if (model.architecture() == PretrainedModel::Architecture::bert) {
    throw InputError(fmt::format(
        "{} sees no images. Give it as --encoder.text, with --encoder minilm-dinov2 or stored.", model.name()));
  }
  if (!config.text_encoder.empty()) {
    throw InputError(fmt::format("{} has a text side of its own. Leave out --encoder.text.", model.name()));
  }
  return xclip_encoder(config, model);
}

// Scales to length 1. Gives false, and leaves it, if it is all zeros.
bool normalize(std::span<float> vector) {
  const double length =
      std::sqrt(std::transform_reduce(vector.begin(), vector.end(), 0., std::plus(), [](double x) { return x * x; }));
  if (length == 0) return false;
  for (float& value : vector) value = static_cast<float>(value / length);
  return true;
}

// Visits each row of f32 [..., width] that is not missing, once it has unit length.
void for_each_present(Array& vectors, const std::function<void(std::span<float>)>& visit) {
  const int64_t width = vectors.shape().back();
  for (int64_t start = 0; start < vectors.size(); start += width) {
    if (const std::span row = vectors.as<float>().subspan(start, width); normalize(row)) visit(row);
  }
}

}  // namespace

GroundingConfig declare_grounding(Settings& settings) {
  GroundingConfig config;
  config.encoder = settings.text("encoder", "xclip",
                                 "What embeds clips and prompts: xclip, minilm-dinov2, stored (the files' clip_video), "
                                 "or a Hugging Face model's name or folder");
  if (config.encoder.empty())
    throw InputError("encoder is empty. Give xclip, minilm-dinov2, stored, or a model's name or folder.");
  config.text_encoder = settings.text(
      "encoder.text", "", "The text model beside stored embeddings or DINOv2, by name or folder; by default MiniLM");
  config.width = settings.integer("embedding.width", 512, Range::between(2, 65536), "Numbers in an embedding");
  config.heads = {
      .units = settings.integer("heads.units", {256, 128, 16}, Range::between(4, 4096),
                                "minilm-dinov2: width of the clip head, a multiple of 4"),
      .batch = settings.integer("heads.batch", {256, 128, 8}, Range::between(2, 65536),
                                "minilm-dinov2: clips in an update of the heads"),
      .updates = settings.integer("heads.updates", {5000, 1500, 10}, Range::at_least(1),
                                  "minilm-dinov2: updates of the heads"),
      .rate = settings.number("heads.rate", 3e-4, Range::above(0), "minilm-dinov2: the heads' learning rate"),
      .temperature = settings.number("heads.temperature", 0.07, Range::above(0),
                                     "minilm-dinov2: divides the cosines in the contrastive loss")};
  if (config.heads.units % 4 != 0)
    throw InputError("heads.units must be a multiple of 4, the number of attention heads.");
  return config;
}

std::string_view saved_text(const NamedArrays& saved, const std::string& key) {
  return as_text(saved_array(saved, key, DType::u8, {saved.contains(key) ? saved.at(key).size() : 1}).bytes());
}

struct Grounding::State {
  std::shared_ptr<Device> device = current_device();
  int64_t width;
  std::unique_ptr<ClipEncoder> encoder;
  NamedArrays saved;

  explicit State(const GroundingConfig& config) : width(config.width), encoder(make_encoder(config)) {}

  Array mean_of(size_t episodes) const {
    std::vector<double> sum(width);
    double count = 0;
    for (size_t episode = 0; episode < episodes; ++episode) {
      Array clips = encoder->clips(episode);
      for_each_present(clips, [&](std::span<float> clip) {
        std::ranges::transform(sum, clip, sum.begin(), std::plus());
        ++count;
      });
    }
    if (count == 0)
      throw InputError("every stored embedding in the data is zero. Give --encoder xclip to embed the frames.");
    for (double& value : sum) value /= count;
    return Array(sum, {width}).converted(DType::f32);
  }

  // Raw embeddings of one body's clips nearly coincide, and what tells them apart is what remains without their mean.
  Array centred(Array vectors) const {
    for_each_present(vectors, [&](std::span<float> vector) {
      std::ranges::transform(vector, saved.at("mean").as<float>(), vector.begin(), std::minus());
      normalize(vector);
    });
    return vectors;
  }
};

Grounding::Grounding(const GroundingConfig& config, const std::vector<Footage>& episodes, int64_t seed) {
  if (std::ranges::none_of(episodes, [](const Footage& episode) { return episode.rows >= kClipFrames; })) {
    throw InputError(fmt::format("no episode has the {} frames that make a clip. Record longer ones.", kClipFrames));
  }
  state_ = std::make_shared<State>(config);
  ClipEncoder& encoder = *state_->encoder;
  encoder.expect_fit(episodes);
  encoder.prepare(episodes);
  state_->saved = encoder.fit(episodes, seed);
  encoder.restore(state_->saved);
  state_->saved["mean"] = state_->mean_of(episodes.size());
  const std::string identity = encoder.identity();
  state_->saved["identity"] = array_from_bytes(DType::u8, {std::ssize(identity)}, identity);
}

Grounding::Grounding(const GroundingConfig& config, const NamedArrays& saved, const std::vector<Footage>& episodes)
    : state_(std::make_shared<State>(config)) {
  const std::string_view identity = saved_text(saved, "identity");
  if (identity != state_->encoder->identity()) {
    throw InputError(
        fmt::format("this model was trained with the encoder {:?}, but {} is {:?}. Give the same encoder, with the "
                    "same files, or train again.",
                    identity, config.encoder, state_->encoder->identity()));
  }
  saved_array(saved, "mean", DType::f32, {config.width});
  state_->encoder->restore(state_->saved = saved);
  state_->encoder->prepare(episodes);
}

NamedArrays Grounding::save() const { return state_->saved; }

Array Grounding::clips(size_t episode) const {
  const DeviceScope scope(state_->device);
  return state_->centred(state_->encoder->clips(episode));
}

Array Grounding::embed_frames(const Array& frames) const {
  const DeviceScope scope(state_->device);
  return state_->centred(state_->encoder->embed_frames(frames));
}

Array Grounding::embed_vector(const Array& vector) const {
  if (vector.shape() != Shape{state_->width}) {
    throw InputError(fmt::format("a prompt vector must be [{}], not {}", state_->width, to_string(vector.shape())));
  }
  return state_->centred(vector.converted(DType::f32));
}

Array Grounding::embed_text(const std::string& text) const {
  const DeviceScope scope(state_->device);
  return state_->encoder->embed_text(text);
}

bool Grounding::is_unfamiliar(const std::string& text) const {
  const DeviceScope scope(state_->device);
  return state_->encoder->is_unfamiliar(text);
}

bool Grounding::embeds_frames() const { return state_->encoder->embeds_frames(); }

bool Grounding::is_zero_shot() const { return state_->encoder->is_zero_shot(); }

void Grounding::release_models() const { state_->encoder->release_models(); }

}  // namespace bricks
