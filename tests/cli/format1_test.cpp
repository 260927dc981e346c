// Files that an earlier release wrote; see tests/data/format1/README.md. Its own figures are the expected ones.
#include <fmt/core.h>

#include "tests/cli/command.h"
#include "tests/rl/run_contents.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

constexpr double kRounding = 2e-3;  // Relative. Another processor or BLAS build rounds differently.

void check_last_figures(const fs::path& actual_file, const fs::path& expected_file) {
  const auto actual = read_metrics(actual_file);
  for (const auto& entry : read_metrics(expected_file)) {
    const std::string& key = entry.first;
    const MetricSeries& expected = entry.second;
    if (key.starts_with("time/")) continue;
    CAPTURE(key);
    REQUIRE(actual.contains(key));
    CHECK(actual.at(key).steps.back() == expected.steps.back());
    CHECK(actual.at(key).values.back() == doctest::Approx(expected.values.back()).epsilon(kRounding).scale(1e-3));
  }
}

// Resumes a copy until the budget `option` reaches `raised`. The reply gives its progress as `counter`.
void check_resumes(const TemporaryFolder& folder, const std::string& name, const std::string& option,
                   const std::string& counter, int done, int raised) {
  fs::copy(test_data("format1"), folder.path(), fs::copy_options::recursive);
  const RunFolder released{test_data("format1") / name}, run{folder / name};

  if (name != "modular") {  // Stage 1 has no policy.
    const double score = read_metrics(released.metrics()).at("eval/score").values.back();
    CHECK(run_command(folder, "eval " + name + " --device cpu --json").json()["mean_return"].get<double>() ==
          doctest::Approx(score).epsilon(kRounding));
  }

  // Saving again what was loaded loses nothing.
  const std::string resume = fmt::format("resume {} {} {} --json", name, option, raised);
  CHECK(run_command(folder, resume + " --time-limit 0s").json()[counter] == done);
  const NamedArrays saved = read_checkpoint(run.checkpoint()).arrays;
  std::string differing;
  for (const auto& [key, array] : read_checkpoint(released.checkpoint()).arrays) {
    differing += saved.contains(key) && saved.at(key) == array ? "" : key + " ";
  }
  CHECK(differing == "");

  CHECK(run_command(folder, "resume " + name + " --json").json()[counter] == raised);
  check_last_figures(run.metrics(), test_data("format1/continued") / (name + ".jsonl"));
}

void check_opens_whole(const std::string& name) {
  const TemporaryFolder folder;
  check_resumes(folder, name, "--steps", "step", 2880, 4400);
  const RunFolder run{folder / name};
  CHECK(read_metrics(run.metrics()).at("episode/score").steps == std::vector<int64_t>{2000, 2000, 4000, 4000});
  CHECK(read_episodes(run).size() == 4);
}

// With the encoders where the prompted runs look for them.
struct BesideEncoders {
  BesideEncoders() {
    setenv("BRICKS_CACHE", (folder / "cache").c_str(), 1);
    for (const char* name : {"dinov2", "bert"})
      fs::create_directory_symlink(test_data("pretrained") / name, folder / name);
  }
  ~BesideEncoders() { unsetenv("BRICKS_CACHE"); }

  TemporaryFolder folder;
};

}  // namespace

TEST_SUITE("cli") {
  TEST_CASE("format 1: a bricks-wm run evaluates and resumes") { check_opens_whole("bricks-wm"); }
  TEST_CASE("format 1: a dreamer run evaluates and resumes") { check_opens_whole("dreamer"); }
  TEST_CASE("format 1: a dreamer2024 run evaluates and resumes") { check_opens_whole("dreamer2024"); }
  TEST_CASE("format 1: a tdmpc2 run evaluates and resumes") { check_opens_whole("tdmpc2"); }
  TEST_CASE("format 1: a dlpwm run evaluates and resumes") { check_opens_whole("dlpwm"); }
  TEST_CASE("format 1: a plan2explore run evaluates and resumes") { check_opens_whole("plan2explore"); }
  TEST_CASE("format 1: a run with recorded episodes evaluates and resumes") { check_opens_whole("offline"); }
  TEST_CASE("format 1: a transferred run evaluates and resumes") { check_opens_whole("transferred"); }

  TEST_CASE_FIXTURE(BesideEncoders, "format 1: a stage 1 resumes") {
    check_resumes(folder, "modular", "--offline.updates", "offline_updates", 10, 15);
  }

  TEST_CASE_FIXTURE(BesideEncoders, "format 1: a stage 2 evaluates and resumes") {
    check_resumes(folder, "behaviour", "--offline.updates", "offline_updates", 10, 15);
  }

  TEST_CASE_FIXTURE(BesideEncoders, "format 1: a stage 1 gives the behaviour that it gave") {
    fs::copy(test_data("format1"), folder.path(), fs::copy_options::recursive);
    run_command(folder, "train --config behaviour/config.json --out again --json").json();
    check_last_figures(folder / "again/metrics.jsonl", test_data("format1/behaviour/metrics.jsonl"));
  }

  TEST_CASE("format 1: a background file gives the transfer that it gave") {
    const TemporaryFolder folder;
    fs::copy(test_data("format1/background.safetensors"), folder.path());
    run_command(folder,
                "transfer background.safetensors --task cartpole_swingup --steps 2880 --device cpu --out run --json")
        .json();
    check_last_figures(folder / "run/metrics.jsonl", test_data("format1/transferred/metrics.jsonl"));
  }
}

}  // namespace bricks
