#include "rl/language/grounding.h"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "pretrained/unit_length.h"
#include "tensor/cuda/binaries.h"
#include "tensor/device.h"
#include "tensor/io/files.h"
#include "tensor/io/npz.h"
#include "tensor/io/safetensors.h"
#include "tensor/random.h"
#include "tests/posing_device.h"
#include "tests/support.h"
#include "tests/tensor/cuda/recording_device.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;
using doctest::Contains;

std::string tiny(const std::string& name) { return test_data("pretrained/" + name); }

Array noise(int64_t rows, int64_t seed, float brightest = 255) {
  return cast(RandomKey(seed).uniform({rows, 16, 16, 3}) * brightest, DType::u8).array();
}

Footage footage(const Array& frames, std::vector<std::string> captions = {"standing"}) {
  return {"episode.npz", frames.shape()[0], std::move(captions), true, [=] { return frames; }};
}

Array rows_of(const Array& array, int64_t first, int64_t end) { return slice(Tensor(array), 0, first, end).array(); }

float distance(const Array& ours, const Tensor& expected) {
  REQUIRE(ours.shape() == expected.shape());
  return sqrt(sum(square(Tensor(ours) - expected))).item();
}

doctest::String refusal(const std::function<void()>& action) { return input_error_of(action).c_str(); }

struct Encoders {
  TemporaryFolder folder;
  GroundingConfig xclip = {.encoder = tiny("xclip"), .width = 16, .cache = folder / "cache"};
  GroundingConfig paired = {
      tiny("dinov2"), 10, tiny("bert"), {.units = 8, .batch = 16, .updates = 3}, folder / "cache"};
  GroundingConfig stored = {.encoder = "stored", .width = 2, .text_encoder = tiny("bert")};

  std::map<fs::path, fs::file_time_type> entries() const {
    std::map<fs::path, fs::file_time_type> found;
    for (const auto& entry : fs::directory_iterator(folder / "cache")) found[entry] = entry.last_write_time();
    return found;
  }

  // An episode whose clip_video is `rows`.
  Footage stored_episode(const std::string& name, const std::string& key, const Array& rows) const {
    write_npz(folder / name, {{key, rows}});
    return {folder / name, rows.shape()[0], {}, false, {}};
  }
};

TEST_CASE_FIXTURE(Encoders, "grounding centres transformers' embeddings, and adapts text to the data's patches") {
  const NamedArrays recorded = read_safetensors(test_data("pretrained/tiny.safetensors")).arrays;
  const Array frames = read_npz(test_data("pretrained/frames.npz")).at("image");
  const Tensor raw(recorded.at("xclip/clips"));
  const Grounding both(xclip, {footage(frames), footage(rows_of(frames, 0, 7))}, 0);
  CHECK(distance(both.clips(0), unit_length(raw - mean(raw, 0))) < 1e-3);
  CHECK(both.clips(1).shape() == Shape{0, 16});
  CHECK(distance(both.embed_vector((3.f * select(raw, 0, 1)).array()), select(Tensor(both.clips(0)), 0, 1)) < 1e-3);
  CHECK(both.is_zero_shot());

  const Grounding first(xclip, {footage(rows_of(frames, 0, 15))}, 0);
  CHECK(distance(first.embed_text("standing up straight like a human"),
                 select(Tensor(recorded.at("xclip/adapted_texts")), 0, 0)) < 1e-4);
}

TEST_CASE_FIXTURE(Encoders, "no embedding sees a future frame, or depends on how many follow, or on the threads") {
  for (const GroundingConfig& config : {xclip, paired}) {
    CAPTURE(config.encoder);
    const Array frames = noise(51, 1);
    const Grounding grounding(config, {footage(frames)}, 0);
    const Array clips = grounding.clips(0);
    REQUIRE(clips.shape() == Shape{6, config.width});

    const Array other_future = concat({Tensor(rows_of(frames, 0, 16)), Tensor(noise(35, 2))}, 0).array();
    const Array changed = Grounding(config, grounding.save(), {footage(other_future)}).clips(0);
    CHECK(rows_of(changed, 0, 2) == rows_of(clips, 0, 2));
    CHECK(rows_of(changed, 2, 3) != rows_of(clips, 2, 3));

    const DeviceScope threads(cpu_device(3));
    const Grounding restored(config, grounding.save());
    for (const int64_t count : {1, 5, 6})
      CHECK(restored.embed_frames(rows_of(frames, 0, 8 * count)) == rows_of(clips, 0, count));
    CHECK(distance(restored.embed_frames(rows_of(frames, 24, 32)), Tensor(rows_of(clips, 3, 4))) < 1e-4);
    CHECK(restored.embed_text("standing") == grounding.embed_text("standing"));
  }
}

TEST_CASE_FIXTURE(Encoders, "cached embeddings are reused by content, and damaged ones are computed again") {
  std::vector episodes = {footage(noise(16, 1)), footage(noise(24, 2))};
  const Grounding first(xclip, episodes, 0);
  const Array clips = first.clips(1);
  const auto before = entries();
  CHECK(before.size() == 3);  // With the patch tokens.

  episodes[1].file = "moved.npz";
  CHECK(Grounding(xclip, episodes, 0).save() == first.save());
  CHECK(entries() == before);

  for (const auto& entry : before) {
    std::string content = read_file(entry.first);
    content[content.size() - 20] ^= 1;
    write_atomically(entry.first, content);
  }
  CHECK(first.clips(1) == clips);
  CHECK(Grounding(xclip, episodes, 0).save() == first.save());
  CHECK(entries().size() == 3);

  xclip.cache = before.begin()->first / "below a file";
  CHECK_THROWS_WITH(Grounding(xclip, episodes, 0), Contains("set BRICKS_CACHE"));
}

TEST_CASE_FIXTURE(Encoders, "another model or preprocessing shares no cache entry and no saved grounding") {
  const std::vector episodes = {footage(noise(16, 1))};
  const Grounding original(xclip, episodes, 0);
  fs::copy(tiny("xclip"), folder / "copy");
  xclip.encoder = folder / "copy";
  CHECK(Grounding(xclip, original.save()).embed_text("a") == original.embed_text("a"));

  write_atomically(folder / "copy/preprocessor_config.json", R"({"image_mean": [0, 0, 0], "image_std": [1, 1, 1]})");
  CHECK(Grounding(xclip, episodes, 0).clips(0) != original.clips(0));
  for (const GroundingConfig& config : {xclip, paired, stored}) {
    CHECK(refusal([&] { Grounding(config, original.save()); }) == Contains("Give the same encoder"));
  }
}

TEST_CASE_FIXTURE(Encoders, "heads learn which captions describe which clips") {
  paired.heads = {.units = 16, .batch = 32, .updates = 150, .rate = 3e-3};
  const std::vector episodes = {footage(noise(32, 1, 255), {"standing", "upright"}),
                                footage(noise(32, 2, 60), {"lying down", "floor"})};
  const Grounding grounding(paired, episodes, 0);
  CHECK_FALSE(grounding.is_zero_shot());
  // On new clips of each kind, every caption ranks all of its own above all of the others.
  const Tensor bright(grounding.embed_frames(noise(64, 3, 255))), dark(grounding.embed_frames(noise(64, 4, 60)));
  for (const auto& [text, own, other] : {std::tuple{"standing", bright, dark},
                                         {"upright", bright, dark},
                                         {"lying down", dark, bright},
                                         {"floor", dark, bright}}) {
    const Tensor caption(grounding.embed_text(text));
    CHECK(min(sum(own * caption, -1), 0).item() > max(sum(other * caption, -1), 0).item());
  }
  CHECK_FALSE(grounding.is_unfamiliar("Lying  DOWN"));
  NamedArrays opposite = grounding.save();
  opposite["sentences"] = (-Tensor(opposite["sentences"])).array();
  CHECK(Grounding(paired, opposite).is_unfamiliar("floor"));
  CHECK(refusal([&] { Grounding(paired, {footage(noise(8, 1), {})}, 0); }) == Contains("learns from captions"));
}

TEST_CASE_FIXTURE(Encoders, "stored embeddings are read at each clip's last row, and zeros are missing") {
  std::vector<float> rows(size_t{2} * 26, 9.f);
  std::ranges::copy(std::array{2.f, 0.f}, &rows[14]);
  std::ranges::copy(std::array{0.f, 0.f}, &rows[30]);
  std::ranges::copy(std::array{0.f, 1.f}, &rows[46]);
  const Footage episode = stored_episode("good.npz", "clip_video", Array(rows, {26, 2}));
  const Grounding grounding(stored, {episode}, 0);
  const float half = std::sqrt(0.5f);  // The mean is (0.5, 0.5).
  CHECK(distance(grounding.clips(0), Tensor({half, -half, 0, 0, -half, half}, {3, 2})) < 1e-6);
  CHECK(sum(square(Tensor(grounding.embed_text("standing")))).item() == doctest::Approx(1));
  CHECK(refusal([&] { grounding.embed_frames(noise(8, 0)); }) == Contains(".npy vector"));

  const auto refusal_of = [&](const std::string& key, const Tensor& values) {
    return refusal([&] { Grounding(stored, {episode, stored_episode("bad.npz", key, values.array())}, 0); });
  };
  CHECK(refusal_of("reward", ones({8, 2})) == Contains("bad.npz holds no clip_video"));
  CHECK(refusal_of("clip_video", ones({8, 3})) == Contains("--embedding.width 3"));
  CHECK(refusal_of("clip_video", full({8, 2}, NAN)) == Contains("bad.npz: clip_video holds NaN"));
}

TEST_CASE_FIXTURE(Encoders, "a GPU's rewrites give the same embeddings") {
  const std::vector episodes = {footage(noise(16, 1)), footage(noise(8, 2, 60))};
  for (const GroundingConfig& config : {xclip, paired}) {
    const Grounding plain(config, episodes, 0);
    const DeviceScope device(cpu_posing_as_gpu(Precision::f32));
    const Grounding rewritten(config, plain.save());
    CHECK(distance(rewritten.embed_frames(noise(16, 1)), Tensor(plain.clips(0))) < 1e-3);
    CHECK(distance(rewritten.embed_text("standing"), Tensor(plain.embed_text("standing"))) < 1e-4);
  }
}

TEST_CASE_FIXTURE(Encoders, "a wrong choice of encoder is refused with its remedy") {
  const auto refusal_of = [&](const GroundingConfig& config, int64_t rows = 8) {
    return refusal([&] { Grounding(config, {footage(noise(rows, 1))}, 0); });
  };
  CHECK(refusal_of(xclip, 7) == Contains("no episode has the 8 frames"));
  CHECK(refusal_of({.encoder = tiny("xclip"), .width = 512}) == Contains("--embedding.width 16"));
  CHECK(refusal_of({.encoder = tiny("bert")}) == Contains("sees no images"));
  CHECK(refusal_of({.encoder = tiny("xclip"), .text_encoder = tiny("bert")}) == Contains("Leave out --encoder.text"));
  CHECK(refusal_of({.encoder = "stored", .text_encoder = tiny("dinov2")}) == Contains("reads no text"));
}

TEST_SUITE("nvrtc" * doctest::skip()) {
  TEST_CASE_FIXTURE(Encoders, "NVRTC compiles every kernel of the encoders and their heads") {
    if (!gpu::has_nvrtc()) {
      MESSAGE("skipped: there is no CUDA toolkit");
      return;
    }
    const auto device = std::make_shared<RecordingDevice>();
    const DeviceScope scope(device);
    for (const GroundingConfig& config : {xclip, paired}) Grounding(config, {footage(noise(8, 1))}, 0).embed_text("a");
    CHECK(device->compile_sources() > 50);
  }
}

}  // namespace
}  // namespace bricks
