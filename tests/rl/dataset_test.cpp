#include <cmath>

#include "rl/feeder.h"
#include "tensor/io/files.h"
#include "tensor/io/npz.h"
#include "tests/support.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;
using Change = std::function<void(NamedArrays&)>;

constexpr EnvironmentSpec kSpec{.frame_size = 2, .action_size = 2};

// Three rows, of which the last is terminal. The files in tests/data/episodes hold the same.
Rows clean_rows() {
  const std::vector<float> actions{0, 0, 0.5, -1, 0.25, 1};
  Rows rows;
  for (size_t row = 0; row < 3; ++row) {
    std::vector<uint8_t> pixels(12);
    for (size_t index = 0; index < 12; ++index) pixels[index] = 7 * (12 * row + index);
    rows.push_back(
        make_row({Array(pixels, {2, 2, 3}), {}, 1.5f * static_cast<float>(row), row == 0, row == 2, row == 2},
                 std::span(actions).subspan(2 * row, 2)));
  }
  return rows;
}

fs::path write_episode(
    const fs::path& file, const Change& change = [](NamedArrays&) {}) {
  NamedArrays arrays = stack_rows(clean_rows());
  change(arrays);
  fs::create_directories(file.parent_path());
  write_npz(file, arrays);
  return file;
}

Change replace(const char* key, const Array& array) {
  return [=](NamedArrays& arrays) { arrays[key] = array; };
}

}  // namespace

TEST_SUITE("rl") {
  TEST_CASE("episodes load the same however NumPy saved them") {
    const std::vector<fs::path> files = episode_files(test_data("episodes"));
    CHECK(files.size() == 6);
    for (const fs::path& file : files) {
      CAPTURE(file);
      const Recording recording = read_recording(file, kSpec);
      CHECK((recording.columns == stack_rows(clean_rows())));
      CHECK_FALSE((recording.had_first_action || recording.had_large_actions));
    }
  }

  TEST_CASE("an agent that observes the state needs no frames") {
    const TemporaryFolder folder;
    const fs::path file = write_episode(folder / "a.npz", [](NamedArrays& arrays) {
      arrays.erase("image");
      arrays["state"] = Array(std::vector<double>{1, 2, 3}, {3});
    });
    const Recording recording = read_recording(file, {.action_size = 2, .state_size = 1}, Observed::state);
    CHECK(recording.columns.at("state") == Array(std::vector<float>{1, 2, 3}, {3, 1}));
    CHECK_THROWS_WITH_AS(read_recording(file, {.action_size = 2, .state_size = 4}, Observed::state),
                         doctest::Contains("states of size 1"), InputError);
  }

  TEST_CASE("a first action is ignored, large ones are clipped, and both are pointed out") {
    const TemporaryFolder folder;
    const Array actions(std::vector<float>{1, 0, 0.5, -3, 0.25, 1.5}, {3, 2});
    const Recording recording = read_recording(write_episode(folder / "a.npz", replace("action", actions)), kSpec);
    CHECK((recording.columns == stack_rows(clean_rows())));
    CHECK((recording.had_first_action && recording.had_large_actions));
  }

  TEST_CASE("a folder's episodes count the same in one file or several, and its other files are passed over") {
    const TemporaryFolder folder;
    write_episode(folder / "apart" / "a.npz");
    write_episode(folder / "apart" / "more" / "b.npz");
    for (const char* name : {"._a.npz", "notes.txt", "c.npz.partial"}) append_to_file(folder / "apart" / name, "junk");
    Rows both = clean_rows();
    std::ranges::move(clean_rows(), std::back_inserter(both));
    write_npz(folder / "joined.npz", stack_rows(both));

    auto load = [&](const char* name) {
      Dataset dataset(folder / name, kSpec);
      Replay replay({.spec = kSpec, .depth = 1, .batch = 4, .length = 5, .recorded = dataset.rows()});
      const Feeder feeder(dataset, replay, {}, {});
      CHECK((dataset.rows() == 6 && dataset.episodes() == 2));
      return std::pair(feeder.checksum(), replay.sample({0, Stream::offline, 0}));
    };
    CHECK((load("apart") == load("joined.npz")));
  }

  TEST_CASE("GenRL's episodes load as they are") {
    const TemporaryFolder folder;
    const fs::path file = write_episode(folder / "a.npz", [](NamedArrays& arrays) {
      std::vector<uint8_t> planes(36);
      for (size_t index = 0; index < 36; ++index)
        planes[index] = 7 * (index / 12 * 12 + index % 4 * 3 + index % 12 / 4);
      arrays["observation"] = Array(planes, {3, 3, 2, 2});
      arrays["reward"] = reshaped(arrays["reward"], {3, 1});
      arrays["clip_video"] = Array(DType::f32, {3, 512});
      for (const char* key : {"image", "state", "discount"}) arrays.erase(key);
    });
    CHECK((read_recording(file, kSpec).columns == stack_rows(clean_rows())));
    CHECK_THROWS_WITH_AS(read_recording(file, {.action_size = 2, .state_size = 12}, Observed::state),
                         doctest::Contains("has no 'state'"), InputError);
  }

  TEST_CASE("discrete actions are one-hot vectors or the numbers of choices") {
    const TemporaryFolder folder;
    auto read = [&](const Array& actions) {
      const fs::path file = write_episode(folder / "a.npz", replace("action", actions));
      return read_recording(file, {.frame_size = 2, .action_size = 3, .discrete = true});
    };
    const Array one_hot(std::vector<float>{0, 0, 0, 0, 0, 1, 1, 0, 0}, {3, 3});
    for (const Array& actions :
         {one_hot, Array(std::vector<int64_t>{0, 2, 0}, {3}), Array(std::vector<int32_t>{2, 0}, {2, 1})}) {
      CHECK(read(actions).columns.at("action") == one_hot);
      CHECK_FALSE(read(actions).had_first_action);
    }
    for (const Array& actions : {Array(std::vector<int64_t>{0, 3, 0}, {3}), Array(std::vector(9, 0.5f), {3, 3})}) {
      CHECK_THROWS_WITH_AS(read(actions), doctest::Contains("3 choices as the action of row 1"), InputError);
    }
  }

  TEST_CASE("files go by folder and name, GenRL's by number, and a run gives only its episodes") {
    const TemporaryFolder folder;
    std::vector<fs::path> expected;
    for (const char* name : {"a/2-20240202T000000-ff-3.npz", "a/10-20240101T000000-00-3.npz", "b/10.npz", "b/2.npz",
                             "c/eval_eps/x.npz", "c/train_eps/a.npz", "run/episodes/00000000-3.npz"}) {
      expected.push_back(write_episode(folder / name));
    }
    write_episode(folder / "run/analysis/curves.npz");
    write_atomically(folder / "run/config.json", R"({"action_repeat": 4})");
    CHECK(Dataset(folder.path(), kSpec).files() == expected);
    expect_action_repeat(folder.path(), 4);
    CHECK_THROWS_WITH_AS(expect_action_repeat(folder.path(), 2), doctest::Contains("give --action_repeat 4"),
                         InputError);
  }

  TEST_CASE("an episode that is damaged or does not suit the run is refused by name") {
    const TemporaryFolder folder;
    const std::vector<std::pair<Change, std::string>> faults{
        {replace("image", Array(DType::u8, {3, 4, 4, 3})),
         "frames of 4 x 4, and this run's are 2 x 2; give --frame_size 4"},
        {replace("image", Array(DType::u8, {3, 0, 0, 3})), "has no frames; give --observation state"},
        {replace("image", Array(DType::u8, {3, 2, 2})), "save RGB frames"},
        {replace("image", Array(DType::u8, {0, 2, 2, 3})), "has no rows"},
        {replace("image", Array(std::vector<float>(36, -0.5), {3, 2, 2, 3})), "pixels outside"},
        {replace("action", Array(DType::f32, {3, 7})), "actions of size 7, and this task's are of size 2"},
        {replace("action", Array(DType::f32, {5, 2})), "has 3 frames, but its 'action' is [5, 2]"},
        {replace("reward", Array(DType::f32, {3, 2})), "one value for each frame"},
        {replace("reward", Array(std::vector<float>{0, 1, NAN}, {3})), "reward of row 2"},
        {[](NamedArrays& arrays) { arrays.erase("action"); }, "has no 'action'"}};
    const fs::path file = folder / "bad.npz";
    auto complaint = [&] { return input_error_of([&] { read_recording(file, kSpec); }); };
    for (const auto& fault : faults) {
      write_episode(file, fault.first);
      INFO(complaint());
      CHECK(complaint().starts_with("The episode " + file.string()));
      CHECK(complaint().find(fault.second) != std::string::npos);
    }
    fs::resize_file(file, 200);
    CHECK(complaint().starts_with("cannot read " + file.string()));

    fs::remove(file);
    CHECK(input_error_of([&] { Dataset(folder.path(), kSpec); }).starts_with(folder.path().string() + " holds no"));
    CHECK(input_error_of([&] { Dataset(folder / "none", kSpec); }).ends_with("none: No such file or directory."));
  }
}

}  // namespace bricks
