// Against Hugging Face transformers; tests/data/pretrained/README.md describes the recordings.
#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "pretrained/bert.h"
#include "pretrained/dinov2.h"
#include "pretrained/xclip.h"
#include "tensor/io/files.h"
#include "tensor/io/npz.h"
#include "tensor/io/safetensors.h"
#include "tests/posing_device.h"
#include "tests/support.h"

namespace bricks {
namespace {

std::vector<std::string> texts() { return nlohmann::json::parse(read_file(test_data("pretrained/texts.json"))); }
Array frames() { return read_npz(test_data("pretrained/frames.npz")).at("image"); }
NamedArrays recording(const std::string& name) {
  return read_safetensors(test_data("pretrained/" + name + ".safetensors")).arrays;
}
PretrainedModel tiny(const std::string& name) { return PretrainedModel(test_data("pretrained/" + name)); }

// The longest difference of two rows, as a share of the recorded row's length. It bounds the error of every entry.
void check_rows(const std::string& what, const Tensor& ours, const Array& recorded, float tolerance) {
  REQUIRE(ours.shape() == recorded.shape());
  const Tensor error = sqrt(sum(square(ours - Tensor(recorded)), -1) / sum(square(Tensor(recorded)), -1));
  for (const float each : error.floats()) CHECK_MESSAGE(each < tolerance, what);
  if (tolerance >= 1e-3f) fmt::print("{}: largest error {:.1e}\n", what, max(error, 0).item());
}

template <class Model>
void check_texts(const Model& model, const std::string& kind, const NamedArrays& recorded, float tolerance) {
  Tensors embeddings;
  for (const std::string& text : texts()) {
    CAPTURE(text);
    const std::vector<int32_t> ids = model.tokenize(text);
    CHECK(Array(ids, {std::ssize(ids)}) == recorded.at(fmt::format("{}/ids{}", kind, embeddings.size())));
    embeddings.emplace_back(model.embed(text));
  }
  check_rows(kind + " texts", stack(embeddings), recorded.at(kind + "/texts"), tolerance);
}

void check_xclip(const PretrainedModel& model, const NamedArrays& recorded, float tolerance) {
  const XclipVideo video(model, Weights(model));
  check_rows("xclip clips", Tensor(video.embedding_batches()(frames())), recorded.at("xclip/clips"), tolerance);

  const XclipText text(model, Weights(model));
  check_texts(text, "xclip", recorded, tolerance);
  const Tensor first_clip = select(Tensor(video.patch_token_batches()(frames())), 0, 0);
  Tensors adapted;
  for (const std::string& each : texts()) adapted.emplace_back(text.embed(each, first_clip));
  check_rows("xclip texts, adapted to a clip", stack(adapted), recorded.at("xclip/adapted_texts"), tolerance);
}

void check_dinov2(const PretrainedModel& model, const NamedArrays& recorded, float tolerance) {
  const Tensor every_fourth = select(unflatten(Tensor(frames()), 0, {-1, 4}), 1, 0);
  const Array features = Dinov2(model, Weights(model)).feature_batches()(every_fourth.array());
  check_rows("dinov2 features", Tensor(features), recorded.at("dinov2/features"), tolerance);
}

TEST_CASE("tiny models agree with transformers, even on a GPU that multiplies in bf16") {
  std::shared_ptr<Device> device;
  SUBCASE("CPU") { device = cpu_device(); }
  SUBCASE("GPU") { device = cpu_posing_as_gpu(Precision::bf16); }
  const DeviceScope scope(device);
  check_xclip(tiny("xclip"), recording("tiny"), 1e-4f);
  check_texts(Bert(tiny("bert"), Weights(tiny("bert"))), "bert", recording("tiny"), 1e-4f);
  check_dinov2(tiny("dinov2"), recording("tiny"), 1e-4f);
}

TEST_CASE("CLIP's end token in capitals is a word of its own, as in the tokenizers package") {
  const Tokenizer tokenizer = tiny("xclip").tokenizer(814);
  CHECK(tokenizer("<|ENDOFTEXT|>!", 77) == std::vector{812, 27, 347, 524, 639, 69, 600, 87, 339, 91, 285, 256, 813});
  CHECK(tokenizer("!<|ENDOFTEXT|>!", 77) == std::vector{812, 0, 27, 347, 524, 639, 69, 600, 87, 339, 91, 29, 256, 813});
}

TEST_SUITE("encoders" * doctest::skip()) {
  TEST_CASE("X-CLIP agrees with transformers") {
    check_xclip(PretrainedModel("microsoft/xclip-base-patch32"), recording("real"), 1e-3f);
  }

  TEST_CASE("MiniLM agrees with transformers") {
    const PretrainedModel model("sentence-transformers/all-MiniLM-L6-v2");
    check_texts(Bert(model, Weights(model)), "bert", recording("real"), 1e-3f);
  }

  TEST_CASE("DINOv2 agrees with transformers") {
    check_dinov2(PretrainedModel("facebook/dinov2-small"), recording("real"), 1e-3f);
  }
}

}  // namespace
}  // namespace bricks
