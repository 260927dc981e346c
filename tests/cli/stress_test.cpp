// `make stress-check`: the long tests behind docs/reliability.md.
#include <fmt/core.h>

#include <fstream>
#include <random>

#include "rl/stopwatch.h"
#include "tests/cli/workplace.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

// Each file's name and size. The metrics' lines hold times, and so does the report.
std::map<std::string, uintmax_t> listing(const RunFolder& run) {
  std::map<std::string, uintmax_t> sizes;
  for (const auto& entry : fs::recursive_directory_iterator(run.path)) {
    const bool varies =
        entry.path() == run.metrics() || entry.path() == run.report() || entry.path() == run.checkpoint();
    sizes[entry.path().lexically_relative(run.path)] = varies || entry.is_directory() ? 0 : entry.file_size();
  }
  return sizes;
}

// Its replay wraps, its agent stores states there, and it is always writing something.
const std::string kBusyTraining = kQuickTraining +
                                  "--agent dreamer2024 --rssm.deter 32 --rssm.hidden 8 --rssm.groups 4 --heads.units 8 "
                                  "--steps 14000 --replay.capacity 300 --checkpoint.seconds 0.02 --threads 1 --json ";

// Trains to the end again and again, until `attempt` has broken off `breaks` commands. It says whether it did.
void check_survives(const TemporaryFolder& folder, const std::string& training, int breaks,
                    const std::function<bool(const std::string& line)>& attempt) {
  const RunFolder whole{folder / "whole"}, broken{folder / "broken"};
  run_command(folder, training + "--out whole").json();
  int runs = 0;
  for (int done = 0; done < breaks; ++runs) {
    fs::remove_all(folder / "cache");  // So that a Workplace's episodes are embedded again.
    const auto line = [&] { return fs::exists(broken.config()) ? "resume broken --json" : training + "--out broken"; };
    while (done < breaks && attempt(line())) ++done;
    if (done == breaks) CHECK(run_command(folder, line()).json()["finished"] == true);
    check_equal_runs(whole, broken);
    CHECK(listing(whole) == listing(broken));  // Each TensorBoard event has a fixed size.
    fs::remove_all(broken.path);
  }
  fs::remove_all(whole.path);
  MESSAGE(breaks, " breaks in ", runs, " runs");
}

Outcome run_on_small_disk(const TemporaryFolder& folder, const std::string& line, int64_t room) {
  const fs::path disk = fs::read_symlink("/proc/self/exe").replace_filename("checks/full_disk.so");
  REQUIRE(fs::exists(disk));
  setenv("LD_PRELOAD", disk.c_str(), 1);
  setenv("DISK_ROOM", std::to_string(room).c_str(), 1);
  Outcome outcome = run_command(folder, line);
  unsetenv("LD_PRELOAD");
  return outcome;
}

// From 100 bytes to 30 MB, evenly in the logarithm, so that the small files are hit too.
int64_t draw_room(std::mt19937& random) {
  return static_cast<int64_t>(std::pow(10, std::uniform_real_distribution(2.0, 7.5)(random)));
}

void check_kills(const TemporaryFolder& folder, const std::string& training, int kills) {
  const Stopwatch stopwatch;
  run_command(folder, training + "--out timed").json();
  double span = stopwatch.seconds();  // Of a whole run. It follows the machine's load.
  fs::remove_all(folder / "timed");
  std::mt19937 random(0);
  check_survives(folder, training, kills, [&](const std::string& line) {
    Command running(folder, line);
    std::this_thread::sleep_for(std::chrono::duration<double>(std::uniform_real_distribution(0.0, 0.6 * span)(random)));
    const Outcome outcome = running.end_with(SIGKILL);
    span *= outcome.status == 0 ? 0.9 : 1.02;
    if (outcome.status == 128 + SIGKILL) return true;
    CHECK(outcome.json()["finished"] == true);
    return false;
  });
}

void check_cut_writes(const TemporaryFolder& folder, const std::string& training, int cuts) {
  std::mt19937 random(1);
  setenv("DISK_KILLS", "1", 1);
  check_survives(folder, training, cuts, [&](const std::string& line) {
    const Outcome outcome = run_on_small_disk(folder, line, draw_room(random));
    if (outcome.status == 128 + SIGKILL) return true;
    CHECK(outcome.json()["finished"] == true);
    return false;
  });
  unsetenv("DISK_KILLS");
}

void check_full_disks(const TemporaryFolder& folder, const std::string& training, int disks) {
  std::mt19937 random(2);
  check_survives(folder, training, disks, [&](const std::string& line) {
    const Outcome outcome = run_on_small_disk(folder, line, draw_room(random));
    if (outcome.status == 0) return false;
    INFO(outcome.err);
    REQUIRE(outcome.status == 1);
    const auto says = [&](const char* reason) { return outcome.err.find(reason) != std::string::npos; };
    CHECK((says("No space left on device") || says("cannot write embeddings")));
    return true;
  });
}

struct Footprint {
  double memory = 0, disk = 0;
  int episodes = 0;
};

// The checkpoint that is being written is left out, and so are the metrics and the report, which grow by design.
Footprint footprint(pid_t process, const RunFolder& run) {
  Footprint now;
  double pages = 0;
  std::ifstream(fmt::format("/proc/{}/statm", process)) >> pages >> pages;
  now.memory = pages * getpagesize();
  std::error_code vanished;
  const auto add = [&](const fs::path& file) {
    if (const uintmax_t bytes = fs::file_size(file, vanished); !vanished) now.disk += static_cast<double>(bytes);
  };
  add(run.checkpoint());
  for (const auto& entry : fs::directory_iterator(run.episodes())) {
    add(entry);
    ++now.episodes;
  }
  return now;
}

}  // namespace

TEST_SUITE("stress" * doctest::skip()) {
  TEST_CASE("200 kills at random moments lose and double nothing") {
    check_kills(TemporaryFolder(), kBusyTraining, 200);
  }

  TEST_CASE("a kill in the middle of a write loses and doubles nothing") {
    check_cut_writes(TemporaryFolder(), kBusyTraining, 50);
  }

  TEST_CASE("a disk that fills at any byte is reported, and loses and doubles nothing") {
    check_full_disks(TemporaryFolder(), kBusyTraining, 100);
  }

  TEST_CASE("both stages of the prompted agents survive kills, cut writes and full disks") {
    for (const std::string& agent : kPromptedAgents) {
      const Workplace place;
      place.pretrain(agent, "model");
      for (const std::string& stage : {Workplace::stage_one(agent) + "--offline.updates 60",
                                       std::string("train --from model --offline.updates 400")}) {
        CAPTURE(stage);
        const std::string training = stage + " --checkpoint.seconds 0.02 --threads 1 --json ";
        check_kills(place.folder, training, 20);
        check_cut_writes(place.folder, training, 10);
        check_full_disks(place.folder, training, 10);
      }
    }
  }

  TEST_CASE("at a size that all threads share in, both stages of the prompted agents give the same bits") {
    for (const std::string& agent : kPromptedAgents) {
      CAPTURE(agent);
      const Workplace place;
      for (const char* threads : {"1", "3"}) {
        fs::remove_all(place.folder / "cache");
        place.run(fmt::format(
            "{0} --preset small --frame_size 16 --length 16 --offline.updates 3 --threads {1} --out model{1}",
            Workplace::stage_one(agent), threads));
        place.run(fmt::format(
            "train --from model1 --offline.updates 3 --eval.final_episodes 1 --threads {0} --out behaviour{0}",
            threads));
      }
      check_equal_runs({place.folder / "model1"}, {place.folder / "model3"});
      check_equal_runs({place.folder / "behaviour1"}, {place.folder / "behaviour3"});
    }
  }

  TEST_CASE("at a size that all threads share in, every agent gives the same bits on one and on three") {
    for (const std::string& agent : self_contained_agents()) {
      CAPTURE(agent);
      const TemporaryFolder folder;
      for (const char* threads : {"1", "3"}) {
        const std::string line = fmt::format(
            "train --agent {0} --preset small --device cpu --task cheetah_run --action_repeat 50 --envs 2 --steps 2200 "
            "--prefill 2000 --pretrain 3 --train_ratio 0 --eval.final_episodes 1 --threads {1} --out {1} --json",
            agent, threads);
        CHECK(run_command(folder, line).json()["updates"] == 3);
      }
      check_equal_runs({folder / "1"}, {folder / "3"});
    }
  }

  TEST_CASE("the memory bill covers the peak of a run and of its resume") {
    // Here evaluation, stored states and the episodes in play each take more than the update.
    for (const std::string options :
         {"--agent dreamer --preset small --steps 3000 --action_repeat 4",
          "--agent dreamer2024 --preset smoke --observation state --rssm.deter 4096 --steps 4e4 --envs 3",
          "--agent dreamer --preset smoke --frame_size 64 --envs 32 --steps 16000"}) {
      CAPTURE(options);
      const TemporaryFolder folder;
      const std::string common = " --device cpu --threads 2 ";
      const double idle = run_command(folder, "doctor" + common).peak_bytes;  // Taken before the bill is drawn up.
      for (const std::string& line : {fmt::format("train {} --task cartpole_balance --prefill 1e6 --out run", options),
                                      std::string("resume run --steps 41000 --time-limit 0")}) {
        const Outcome outcome = run_command(folder, line + common);
        REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
        const double bill = 1e6 * std::stod(outcome.err.substr(outcome.err.find("Memory") + 6));
        MESSAGE(
            fmt::format("a peak of {:.0f} MB under a bill of {:.0f}", (outcome.peak_bytes - idle) / 1e6, bill / 1e6));
        CHECK(outcome.peak_bytes - idle < bill);
      }
    }
  }

  TEST_CASE("memory and disk stay within 5% over ten wraps of a full replay") {
    constexpr int kEpisodesHeld = 100, kWraps = 10;  // An episode has 51 rows, and takes 1,000 steps.
    const TemporaryFolder folder;
    const RunFolder run{folder / "run"};
    // The actor stays as it is, so that the frames, and how well they compress, stay alike.
    Command running(folder,
                    fmt::format("{} --agent dreamer --actor.rate 0 --train_ratio 0.5 --replay.capacity {} --steps {} "
                                "--eval.every 50000 --log.every 1000 --checkpoint.seconds 300 --out run --json",
                                kQuickTraining, 51 * kEpisodesHeld, 1000 * kEpisodesHeld * (kWraps + 2)));
    std::vector<Footprint> peaks;  // Within each filling of the replay.
    running.wait_for(run.checkpoint());
    for (int64_t newest = 0; !running.has_ended(); std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
      for (const auto& entry : fs::directory_iterator(run.episodes()))
        newest = std::max(newest, std::stol(entry.path().filename()));
      peaks.resize(newest / kEpisodesHeld + 1);
      const Footprint now = footprint(running.process(), run);
      peaks.back() = {std::max(peaks.back().memory, now.memory), std::max(peaks.back().disk, now.disk),
                      std::max(peaks.back().episodes, now.episodes)};
    }
    CHECK(running.wait().json()["finished"] == true);
    REQUIRE(peaks.size() == kWraps + 2);
    // While the replay first fills, the only checkpoint is that of step 0, which has no running episodes yet.
    const Footprint& full = peaks[1];
    for (size_t wrap = 2; wrap < peaks.size(); ++wrap) {
      const double memory = peaks[wrap].memory / full.memory, disk = peaks[wrap].disk / full.disk;
      MESSAGE(fmt::format("memory {:.3f} and disk {:.3f} of the first wrap's; {} episodes", memory, disk,
                          peaks[wrap].episodes));
      CHECK(peaks[wrap].episodes <= 1.05 * kEpisodesHeld);
      CHECK(memory < 1.05);
      CHECK(disk < 1.05);
    }
  }
}

}  // namespace bricks
