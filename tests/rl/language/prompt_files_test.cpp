#include "rl/language/prompt_files.h"

#include <cmath>

#include "tensor/io/files.h"
#include "tensor/io/npy.h"
#include "tensor/io/npz.h"
#include "tensor/ops.h"
#include "tests/support.h"

namespace bricks {
namespace {

using doctest::Contains;

TEST_CASE("images and animations give the frames that Pillow reads, and cut ones are refused") {
  const TemporaryFolder folder;
  const NamedArrays decoded = read_npz(test_data("prompts/decoded.npz"));
  REQUIRE(decoded.size() == 6);
  for (const auto& entry : decoded) {
    const std::string& name = entry.first;
    CAPTURE(name);
    const Array frames = read_prompt_clip(test_data("prompts/" + name));
    REQUIRE(frames.shape() == entry.second.shape());
    const float rounding = name.ends_with(".jpg") ? 2 : 0;  // JPEG leaves that to the decoder.
    CHECK(max(flatten(abs(Tensor(frames) - Tensor(entry.second))), 0).item() <= rounding);

    const std::string content = read_file(test_data("prompts/" + name));
    for (const size_t length : {size_t{0}, size_t{8}, content.size() / 2, content.size() - 30}) {
      write_atomically(folder / name, content.substr(0, length));
      CHECK_THROWS_WITH_AS(read_prompt_clip(folder / name), Contains(name.c_str()), InputError);
    }
  }
}

TEST_CASE("an episode gives its last 8 frames, in either order of axes") {
  const TemporaryFolder folder;
  const Tensor frames = cast(iota({10, 2, 4, 3}), DType::u8);
  write_npz(folder / "ours.npz", {{"image", frames.array()}});
  write_npz(folder / "genrl.npz", {{"observation", permute(frames, {0, 3, 1, 2}).array()}});
  write_npz(folder / "state.npz", {{"observation", zeros({10, 4}).array()}});
  for (const char* name : {"ours.npz", "genrl.npz"})
    CHECK(read_prompt_clip(folder / name) == slice(frames, 0, 2, 10).array());
  CHECK_THROWS_WITH_AS(read_prompt_clip(folder / "state.npz"), Contains("holds no 8-bit colour frames"), InputError);
}

TEST_CASE("a prompt vector is one finite row of the right width") {
  const TemporaryFolder folder;
  const auto read = [&](const Array& array) {
    write_atomically(folder / "prompt.npy", encode_npy(array));
    return read_prompt_vector(folder / "prompt.npy", 2);
  };
  CHECK(read(Array(std::vector{3., 4.}, {1, 2})) == Array(std::vector{3.f, 4.f}, {2}));
  CHECK_THROWS_WITH_AS(read(ones({3}).array()), Contains("it is [3]. Give one embedding of 2"), InputError);
  CHECK_THROWS_WITH_AS(read(zeros({2}).array()), Contains("all zeros"), InputError);
  CHECK_THROWS_WITH_AS(read(full({2}, NAN).array()), Contains("NaN"), InputError);
}

}  // namespace
}  // namespace bricks
