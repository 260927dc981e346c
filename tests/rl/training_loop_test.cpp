#include "rl/training_loop.h"

#include <semaphore>

#include "rl/collect.h"
#include "tests/rl/run_contents.h"
#include "tests/rl/toys.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

// Trains in the folder, from its checkpoint if it has one. The run is asked to stop after `patience` chances.
bool train(const RunConfig& config, const RunFolder& folder, int patience = INT32_MAX) {
  const FolderLock lock(folder);
  Trainer trainer(config);
  std::optional<Checkpoint> checkpoint;
  if (fs::exists(folder.checkpoint())) checkpoint = read_checkpoint(folder.checkpoint());
  return TrainingLoop(trainer, folder, checkpoint).run({.should_stop = [&] { return --patience < 0; }}).has_value();
}

// Four episodes that end at random, and the settings that learn from them.
SettingTexts record_toy_episodes(const fs::path& folder) {
  fs::create_directory(folder);
  auto steady = [](const EnvironmentSpec&, RandomStream) {
    return [](const TimeStep&) { return std::vector{kRecordedAction}; };
  };
  collect(toy_config({}, {}, /*can_fall=*/true), steady, 4, [&](int64_t number, const Rows& rows) {
    write_npz(folder / episode_name(number, std::ssize(rows)), stack_rows(rows));
  });
  return {{"data", folder}, {"offline.updates", "23"}, {"prefill", "0"}, {"pretrain", "0"}};
}

}  // namespace

TEST_SUITE("rl") {
  TEST_CASE("a run keeps its schedule, and its batches line up with their frames") {
    const TemporaryFolder temporary;
    const RunFolder folder{temporary.path()};
    CHECK(train(toy_config({{"steps", "600"}}), folder));
    const auto metrics = read_metrics(folder.metrics());
    // The last updates ran beside the step from 594: 5 of pretraining, then one for each agent step since 60.
    CHECK(metrics.at("train/updates").values.back() == 5 + (594 - 60) / 2);
    CHECK(metrics.at("eval/score").steps == std::vector<int64_t>{204, 402, 600});
    CHECK(metrics.at("episode/score").steps == std::vector<int64_t>{180, 180, 180, 360, 360, 360, 540, 540, 540});
    for (const char* key : {"loss/action_off_frame", "loss/reward_off_action", "loss/first_off_time"}) {
      CHECK(std::ranges::max(metrics.at(key).values) == 0);
    }
    CHECK(metrics.at("loss/fragile").values == std::vector<double>(11, 1.0));

    const NamedArrays episode = read_npz(folder.episodes() / "00000000-31.npz");
    CHECK(episode.at("image").shape() == Shape{31, 2, 2, 3});
    CHECK(episode.at("action").shape() == Shape{31, 1});
    CHECK(episode.at("action").floats()[0] == 0);
    CHECK(episode.at("discount").floats() == std::vector<float>(31, 1));
    CHECK(episode.at("is_first").as<bool>()[0]);
    CHECK(episode.at("is_last").as<bool>()[30]);
    double score = 0;
    for (const float reward : episode.at("reward").floats()) score += reward;
    CHECK(metrics.at("episode/score").values[0] == score);
  }

  TEST_CASE("evaluation scores returns, masks and open-loop predictions") {
    const RunConfig config = toy_config({});
    const ToyAgent agent({});
    const Evaluation evaluation = Evaluator(config, agent).run(3).value();
    CHECK(evaluation.returns == std::vector<double>(3, 30 * 0.25));
    const Metrics& metrics = evaluation.metrics;
    CHECK(metrics.at("eval/score") == 7.5);
    CHECK(metrics.at("mask/iou") == doctest::Approx(1. / 3));
    CHECK(metrics.at("mask/off_body") == doctest::Approx(0.3));
    CHECK(metrics.at("openloop/error") * 255 * 255 == doctest::Approx(100).epsilon(1e-4));
    // Half of the pixels count time: (1 + 4 + ... + 225) / 15 / 2.
    CHECK(metrics.at("openloop/repeat_error") * 255 * 255 == doctest::Approx(1240. / 30).epsilon(1e-4));
    CHECK(evaluation.video.shape() == Shape{31, 2, 2, 3});
    CHECK(evaluation.pictures.at("prediction").floats().back() == evaluation.pictures.at("truth").floats().back() + 10);
  }

  TEST_CASE("many evaluation episodes are played in waves, each from a seed of its own") {
    RunConfig config = toy_config({});
    std::set<uint64_t> seeds;
    const auto alive = std::make_shared<int>();
    int64_t most_alive = 0;
    struct Counted : ToyEnvironment {
      Counted(uint64_t seed, std::shared_ptr<int> token) : ToyEnvironment(seed, 30, false), token(std::move(token)) {}
      std::shared_ptr<int> token;
    };
    config.environment_factory = [&](uint64_t seed) {
      seeds.insert(seed);
      most_alive = std::max(most_alive, alive.use_count());
      return std::make_unique<Counted>(seed, alive);
    };
    const ToyAgent agent({});
    CHECK(Evaluator(config, agent).run(70).value().returns == std::vector<double>(70, 30 * 0.25));
    CHECK(seeds.size() == 70);
    CHECK(most_alive == 32);
  }

  TEST_CASE("an environment that cannot be saved plays several of a script's episodes, on any number of threads") {
    struct Bridged : ToyEnvironment {
      explicit Bridged(uint64_t seed) : ToyEnvironment(seed, 30, true) {}
      EnvironmentSpec spec() const override { return {2, 1, 1, 30, 2, false, true, /*resumable=*/false}; }
    };
    auto play = [](const char* threads) {
      RunConfig config = toy_config({{"threads", threads}});
      std::atomic<int> started = 0;
      config.environment_factory = [&](uint64_t seed) {
        ++started;
        return std::make_unique<Bridged>(seed);
      };
      std::vector<NamedArrays> episodes(100);
      collect(config, find_script("random", config.task), 100,
              [&](int64_t number, const Rows& rows) { episodes[number] = stack_rows(rows); });
      CHECK(started == 33);  // One only gives the spec.
      return episodes;
    };
    const std::vector<NamedArrays> episodes = play("1");
    CHECK((episodes == play("3")));
    std::set<float> first_actions;
    for (const NamedArrays& episode : episodes) first_actions.insert(episode.at("action").floats().at(1));
    CHECK(first_actions.size() == 100);
  }

  TEST_CASE("how often evaluation runs does not change training") {
    const TemporaryFolder temporary;
    const RunFolder often{temporary / "often"}, never{temporary / "never"};
    train(toy_config({{"steps", "400"}, {"eval.every", "30"}}), often);
    train(toy_config({{"steps", "400"}, {"eval.every", "0"}}), never);
    NamedArrays ours = read_checkpoint(often.checkpoint()).arrays, theirs = read_checkpoint(never.checkpoint()).arrays;
    CHECK(saved_counter(ours, "run/evaluated_at") == 390);
    ours["run/evaluated_at"] = counter_array(0);
    CHECK((ours == theirs));
  }

  TEST_CASE("a run that is stopped anywhere goes on bit for bit, through wraps of the replay") {
    for (const bool stores : {false, true}) {
      CAPTURE(stores);
      const TemporaryFolder temporary;
      const RunFolder whole{temporary / "whole"}, pieces{temporary / "pieces"};
      auto config = [&](const char* steps) {
        return toy_config({{"steps", steps}, {"replay.capacity", "210"}}, {.stores = stores}, /*can_fall=*/true);
      };
      train(config("1000"), whole);
      // Stops fall in prefill, in pretraining, between the updates of one step, and in evaluations.
      int stops = 0;
      while (!train(config("202"), pieces, 4 + 3 * stops)) ++stops;
      while (!train(config("1000"), pieces, 4 + 3 * stops)) ++stops;
      CHECK(stops > 15);
      check_equal_runs(whole, pieces);

      // The folder holds the replay and no more.
      int64_t rows = 0;
      for (const auto& [name, episode] : read_episodes(whole)) rows += episode.at("reward").size();
      CHECK(rows <= 210);
      CHECK(read_metrics(whole.metrics()).at("episode/score").steps.size() > read_episodes(whole).size());
    }
  }

  TEST_CASE("offline updates see only the recorded episodes, which then stay in the replay") {
    const TemporaryFolder temporary;
    const RunFolder folder{temporary / "run"};
    SettingTexts settings = record_toy_episodes(temporary / "data");
    settings["steps"] = "120";
    CHECK(train(toy_config(settings), folder));
    const auto metrics = read_metrics(folder.metrics());
    CHECK(metrics.at("offline/updates").values == std::vector<double>{5, 10, 15, 20, 23});
    CHECK(metrics.at("offline/loss/mean_action").values == std::vector<double>(5, kRecordedAction));
    CHECK_FALSE(metrics.contains("loss/mean_action"));
    for (const std::string key : {"loss/action_off_frame", "loss/reward_off_action", "loss/first_off_time"}) {
      CHECK(std::ranges::max(metrics.at("offline/" + key).values) == 0);
      CHECK(std::ranges::max(metrics.at(key).values) == 0);
    }
    CHECK(metrics.at("eval/score").steps == std::vector<int64_t>{0, 120});
    CHECK(metrics.at("train/updates").values.back() == (114 - 6) / 2);
    CHECK(metrics.at("replay/rows").values.back() == Dataset(temporary / "data", {2, 1}).rows() + 3 * 21);
  }

  TEST_CASE("a run with recorded episodes goes on bit for bit, as either budget is raised") {
    for (const bool stores : {false, true}) {
      CAPTURE(stores);
      const TemporaryFolder temporary;
      const RunFolder whole{temporary / "whole"}, pieces{temporary / "pieces"};
      const SettingTexts recorded = record_toy_episodes(temporary / "data");
      auto config = [&](const char* updates, const char* steps) {
        SettingTexts settings{{"offline.updates", updates}, {"steps", steps}, {"replay.capacity", "210"}};
        settings.insert(recorded.begin(), recorded.end());
        return toy_config(settings, {.stores = stores}, /*can_fall=*/true);
      };
      train(config("23", "600"), whole);
      int stops = 0;
      while (!train(config("12", "0"), pieces, 1 + 3 * stops)) ++stops;
      CHECK_FALSE(train(config("23", "0"), pieces, 3));
      CHECK(train(config("23", "0"), pieces));
      while (!train(config("23", "600"), pieces, 1 + 5 * stops)) ++stops;
      CHECK(stops > 8);
      check_equal_runs(whole, pieces);

      fs::remove(episode_files(temporary / "data").back());
      const auto before = file_contents(pieces.path);
      CHECK_THROWS_WITH_AS(train(config("23", "900"), pieces), doctest::Contains("does not hold the episodes"),
                           InputError);
      CHECK((file_contents(pieces.path) == before));
    }
  }

  TEST_CASE("a run that streams its recorded episodes goes on bit for bit, and only with the same allowance") {
    const TemporaryFolder temporary;
    const RunFolder whole{temporary / "whole"}, pieces{temporary / "pieces"};
    const SettingTexts recorded = record_toy_episodes(temporary / "data");
    auto config = [&](const char* gigabytes) {
      SettingTexts settings{{"data.memory", gigabytes}, {"data.reuse", "2"}, {"steps", "120"}};
      settings.insert(recorded.begin(), recorded.end());
      return toy_config(settings, {.stores = true}, /*can_fall=*/true);
    };
    CHECK(Trainer(config("1.26e-6")).replay().config().recorded == 35);  // Of 36 bytes each.
    CHECK(Trainer(config("1.26e-6")).is_streaming());
    train(config("1.26e-6"), whole);
    int stops = 0;
    while (!train(config("1.26e-6"), pieces, 2 + 3 * stops)) ++stops;
    CHECK(stops > 5);
    check_equal_runs(whole, pieces);
    CHECK(RunConfig(read_settings(whole.config())).data_bytes.value() == doctest::Approx(1260));
    CHECK_THROWS_WITH_AS(train(config("all"), pieces), doctest::Contains("held 35 of the rows"), InputError);
    CHECK_THROWS_WITH_AS(Trainer(config("1e-7")), doctest::Contains("data.memory allows"), InputError);
  }

  TEST_CASE("what a dead process wrote after its checkpoint is neither lost nor doubled") {
    const TemporaryFolder temporary;
    const RunFolder whole{temporary / "whole"}, crashed{temporary / "crashed"};
    train(toy_config({{"steps", "600"}}), whole);
    train(toy_config({{"steps", "250"}}), crashed);
    const std::string earlier = read_file(crashed.checkpoint());
    train(toy_config({{"steps", "800"}}), crashed);
    write_atomically(crashed.checkpoint(), earlier);
    append_to_file(crashed.metrics(), "{\"step\":80");
    append_to_file(crashed.episodes() / "00000099-31.npz.partial", "PK");
    append_to_file(crashed.episodes() / "notes.txt", "mine");
    train(toy_config({{"steps", "600"}}), crashed);
    CHECK(fs::remove(crashed.episodes() / "notes.txt"));
    check_equal_runs(whole, crashed);
  }

  TEST_CASE("a missing episode refuses the resume and changes nothing") {
    const TemporaryFolder temporary;
    const RunFolder folder{temporary.path()};
    train(toy_config({{"steps", "250"}}), folder);
    fs::remove(folder.episodes() / "00000001-31.npz");
    const auto before = file_contents(folder.path);
    CHECK(input_error_of([&] {
            train(toy_config({{"steps", "600"}}), folder);
          }).find("00000001-31.npz") != std::string::npos);
    CHECK((file_contents(folder.path) == before));
  }

  TEST_CASE("repeated non-finite updates stop the run and leave the last checkpoint") {
    const TemporaryFolder temporary;
    const RunFolder folder{temporary.path()};
    train(toy_config({{"steps", "120"}}, {.diverges_at = 60}), folder);
    const std::string good = read_file(folder.checkpoint());
    CHECK_THROWS_WITH_AS(train(toy_config({{"steps", "900"}}, {.diverges_at = 60}), folder),
                         doctest::Contains("Not finite: loss/fragile."), Error);
    CHECK((read_file(folder.checkpoint()) == good));
    const auto metrics = read_metrics(folder.metrics());
    CHECK(metrics.at("train/not_finite").values.back() == metrics.at("train/updates").values.back() - 60);
    CHECK(metrics.at("loss/fragile").values.back() == 1);  // The mean leaves them out.
  }

  TEST_CASE("no checkpoint is written while updates are failing") {
    const TemporaryFolder temporary;
    const RunFolder folder{temporary.path()};
    const RunConfig config =
        toy_config({{"steps", "900"}, {"checkpoint.seconds", "0"}, {"not_finite_limit", "300"}}, {.diverges_at = 20});
    CHECK_THROWS_WITH_AS(train(config, folder), doctest::Contains("in a row were not finite"), Error);
    CHECK(saved_counter(read_checkpoint(folder.checkpoint()).arrays, "run/learner/updates") <= 20);
  }

  TEST_CASE("dropped episodes bring the next checkpoint forward, which removes their files") {
    const TemporaryFolder temporary;
    const RunFolder folder{temporary.path()};
    Trainer trainer(toy_config(
        {{"steps", "2000"}, {"replay.capacity", "210"}, {"eval.every", "100"}, {"checkpoint.seconds", "1e9"}}));
    // Reports are written in order with the other files. Waiting for each keeps the writer from falling behind.
    std::binary_semaphore is_written(0);
    size_t most_files = 0;
    TrainingLoop(trainer, folder)
        .run({.on_evaluation = [&](const Evaluation&) { is_written.acquire(); },
              .write_report =
                  [&](const NamedArrays&) {
                    most_files = std::max(most_files, read_episodes(folder).size());
                    is_written.release();
                  }});
    CHECK(most_files >= 6);  // Three environments hold two each...
    CHECK(most_files <= 9);  // ...and may add one before the checkpoint. The run has 33.
  }

  TEST_CASE("a folder has one writer at a time") {
    const TemporaryFolder temporary;
    const RunFolder folder{temporary / "a" / "run"};
    auto problem = [&] { return input_error_of([&] { const FolderLock second(folder); }); };
    {
      const FolderLock lock(folder);
      CHECK(problem().starts_with("Another process is training in"));
    }
    CHECK(problem().empty());
  }

  TEST_CASE("jobs run in order, and none runs after one has failed") {
    std::vector<int> done;
    JobQueue queue;
    for (int job = 0; job < 100; ++job) queue.push([&, job] { done.push_back(job); });
    queue.finish();
    CHECK(done.size() == 100);
    CHECK(std::ranges::is_sorted(done));

    std::atomic<bool> is_queued = false;
    queue.push([&] {
      is_queued.wait(false);
      throw Error("disk full");
    });
    queue.push([&] { done.clear(); });
    is_queued = true;
    is_queued.notify_one();
    CHECK_THROWS_WITH(queue.finish(), "disk full");
    CHECK(done.size() == 100);
  }
}

}  // namespace bricks
