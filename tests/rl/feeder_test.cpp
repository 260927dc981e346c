#include "rl/feeder.h"

#include <cmath>
#include <set>

#include "rl/memory_plan.h"
#include "tensor/io/npz.h"
#include "tensor/ops.h"
#include "tests/rl/toys.h"
#include "tests/support.h"

namespace bricks {
namespace {

constexpr EnvironmentSpec kSpec{.action_size = 1, .state_size = 1};
constexpr int kFiles = 12, kRows = 4 * (5 + 6 + 7), kBatch = 200;

int rows_of(int file) { return 5 + file % 3; }

// Row r of file f shows 100 f + r.
Dataset numbered_episodes(const TemporaryFolder& folder) {
  for (int file = 0; file < kFiles; ++file) {
    const int rows = rows_of(file);
    std::vector<float> states(rows);
    for (int row = 0; row < rows; ++row) states[row] = static_cast<float>(100 * file + row);
    const Array nothing(DType::f32, {rows});
    write_npz(folder / (std::to_string(10 + file) + ".npz"),
              {{"state", Array(states, {rows})}, {"action", nothing}, {"reward", nothing}});
  }
  return {folder.path(), kSpec, Observed::state};
}

// Its annotator marks each row with the number of its file. One update replaces two rows of a streamed set.
struct Fed {
  Fed(Dataset& dataset, int64_t rows, int threads, int64_t alignment = 1)
      : replay({.spec = kSpec,
                .depth = 1,
                .batch = kBatch,
                .length = 3,
                .layout = {.stored = {{"file", {DType::u8, {}, /*is_fixed=*/true}}},
                           .within_episodes = true,
                           .observed = Observed::state,
                           .alignment = alignment},
                .recorded = rows}),
        feeder(dataset, replay,
               [&](size_t file) {
                 const int64_t count = dataset.rows_of(file);
                 return NamedArrays{{"file", Array(std::vector(count, static_cast<float>(file)), {count})}};
               },
               {.seed = 3, .reuse = 300, .threads = threads}) {}

  // The first state of each of a batch's windows, all of which must be consecutive rows with their own file's mark.
  std::vector<int> starts() {
    const Batch batch = replay.gather(Tensor(replay.sample({0, Stream::offline, 0})));
    const std::vector<float> states = batch.state.floats(), files = batch.stored.at("file").floats();
    int faults = 0;
    for (int entry = 0; entry < 3 * kBatch; ++entry) {
      const int state = static_cast<int>(states[entry]), row = entry / kBatch;
      faults +=
          state != static_cast<int>(states[entry % kBatch]) + row || static_cast<int>(files[entry]) != state / 100;
    }
    CHECK(faults == 0);
    return {states.begin(), states.begin() + kBatch};
  }

  std::set<int> files() {
    std::set<int> found;
    for (const int start : starts()) found.insert(start / 100);
    return found;
  }

  Replay replay;
  Feeder feeder;
};

}  // namespace

TEST_SUITE("rl") {
  TEST_CASE("a set that fits is held whole with its annotations, which no checkpoint repeats") {
    const TemporaryFolder folder;
    Dataset dataset = numbered_episodes(folder);
    Fed fed(dataset, kRows, 3);
    CHECK_FALSE(fed.feeder.is_streaming());
    CHECK(fed.files().size() == kFiles);
    const std::vector<int> before = fed.starts();
    fed.feeder.keep_up(1000);
    CHECK(fed.starts() == before);
    CHECK_FALSE(fed.replay.save().contains("recorded/file"));
  }

  TEST_CASE("aligned windows start at every multiple within their episode, and nowhere else") {
    const TemporaryFolder folder;
    Dataset dataset = numbered_episodes(folder);
    std::set<int> rows;
    for (const int start : Fed(dataset, kRows, 1, /*alignment=*/2).starts()) rows.insert(start % 100);
    CHECK(rows == std::set{0, 2, 4});
  }

  TEST_CASE("a streamed set shows every file in each round, and a leap gives what single steps do") {
    const TemporaryFolder folder;
    Dataset dataset = numbered_episodes(folder);
    Fed stepped(dataset, 20, 3);
    CHECK(stepped.feeder.is_streaming());
    std::set<int> seen;
    for (int updates = 0; updates <= 90; ++updates) {
      stepped.feeder.keep_up(updates);
      CHECK((stepped.replay.index().size() > 20 - 7 && stepped.replay.index().size() <= 20));
      if (20 + 2 * updates <= kRows) seen.merge(stepped.files());
      if (updates % 9 != 0) continue;
      Dataset again(folder.path(), kSpec, Observed::state);
      Fed leaping(again, 20, 1);
      leaping.feeder.keep_up(updates);
      CHECK(leaping.starts() == stepped.starts());
      CHECK(leaping.feeder.checksum() == stepped.feeder.checksum());
    }
    CHECK(seen.size() == kFiles);
  }

  TEST_CASE("by default a set is streamed if it takes over half the free memory, and that is recorded") {
    const TemporaryFolder folder;
    const Dataset dataset = numbered_episodes(folder);
    const ToyAgent agent({});
    const EnvironmentSpec spec{.frame_size = 256, .action_size = 1, .episode_length = 5};  // A row takes 0.197 MB.
    auto plan = [&](double free_bytes) {
      RunConfig config = toy_config({{"data", folder.path()}, {"steps", "0"}, {"envs", "1"}});
      const double other = bill_for(config, agent, {.spec = spec, .depth = 3}, 0).other;
      const ReplayConfig replay = plan_replay(config, spec, agent, dataset, {free_bytes + other, {}});
      CHECK(replay.played_rows() == 3);
      return std::pair(replay.recorded, config.data_bytes.value());
    };
    CHECK((plan(30e6) == std::pair<int64_t, double>(kRows, INFINITY)));
    CHECK((plan(21e6) == std::pair<int64_t, double>(50, 10e6)));
  }

  TEST_CASE("a run that does not fit is advised a replay.capacity only if that one is then taken") {
    const ToyAgent agent({});
    const EnvironmentSpec spec{.frame_size = 64, .action_size = 1, .episode_length = 500};
    auto refusal = [&](const std::string& capacity, double free_bytes) {
      RunConfig config = toy_config({{"steps", "1e6"}, {"replay.capacity", capacity}, {"threads", "1"}});
      return input_error_of([&] { plan_replay(config, spec, agent, {}, {free_bytes, {}}); });
    };
    std::set<bool> outcomes;
    for (int megabytes = 50; megabytes < 400; megabytes += 5) {
      const std::string text = refusal("1e6", 1e6 * megabytes), advice = "--replay.capacity to ";
      CHECK(text.find(std::to_string(megabytes) + " MB are free") != std::string::npos);
      const size_t place = text.find(advice);
      outcomes.insert(place != std::string::npos);
      if (place == std::string::npos) continue;
      CHECK(refusal(std::to_string(std::stoi(text.substr(place + advice.size()))), 1e6 * megabytes) == "");
    }
    CHECK(outcomes.size() == 2);
  }

  TEST_CASE("a file that is damaged while a set is streamed is named when its turn comes") {
    const TemporaryFolder folder;
    Dataset dataset = numbered_episodes(folder);
    Fed fed(dataset, 20, 1);
    std::filesystem::resize_file(folder / "15.npz", 100);
    const std::string complaint = input_error_of([&] {
      for (int updates = 0; updates < kRows; ++updates) fed.feeder.keep_up(updates);
    });
    CHECK(complaint.starts_with("cannot read " + (folder / "15.npz").string()));
  }
}

}  // namespace bricks
