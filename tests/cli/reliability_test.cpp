// The quick tests behind docs/reliability.md. tests/cli/stress_test.cpp has the long ones.
#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/prctl.h>

#include <future>

#include "tests/cli/command.h"
#include "tests/cli/self_contained_agents.h"
#include "tests/rl/run_contents.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

bool has(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

// Root too obeys permissions, once the thread that starts the command has given up the right to override them.
void without_privileges(const std::function<void()>& action) {
  std::async(std::launch::async, [&] {
    prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE);
    action();
  }).get();
}

const std::string kTinyTraining = kQuickTraining + "--agent dreamer --threads 1 --json ";

}  // namespace

TEST_SUITE("cli") {
  TEST_CASE("how often evaluation runs changes no agent's training") {
    for (const std::string& agent : self_contained_agents()) {
      CAPTURE(agent);
      const TemporaryFolder folder;
      const std::string train = kQuickTraining + "--steps 2400 --eval.episodes 1 --threads 1 --json --agent " + agent;
      run_command(folder, train + " --eval.every 900 --out often").json();
      run_command(folder, train + " --eval.every 0 --out never").json();
      const RunFolder often{folder / "often"}, never{folder / "never"};
      NamedArrays ours = read_checkpoint(often.checkpoint()).arrays;
      CHECK(saved_counter(ours, "run/evaluated_at") == 1800);
      ours["run/evaluated_at"] = counter_array(0);
      CHECK((ours == read_checkpoint(never.checkpoint()).arrays));
      const auto metrics = read_metrics(often.metrics());
      std::string differing;
      for (const auto& [key, series] : read_metrics(never.metrics())) {
        const std::vector<double>& values = metrics.at(key).values;  // The other run's evaluation is our last.
        const bool same = std::equal(series.values.rbegin(), series.values.rend(), values.rbegin());
        differing += same || key.starts_with("time/") ? "" : key + " ";
      }
      CHECK(differing == "");
    }
  }

  TEST_CASE("a full disk or a read-only folder stops a run with the reason, and it goes on once that is mended") {
    const TemporaryFolder folder;
    const RunFolder run{folder / "run"};
    run_command(folder, kTinyTraining + "--steps 4800 --out whole").json();
    run_command(folder, kTinyTraining + "--steps 1200 --out run").json();
    const auto before = file_contents(run.path);
    const auto set_writable = [&](const fs::path& path, bool is_writable) {
      fs::permissions(path, fs::perms::owner_write, is_writable ? fs::perm_options::add : fs::perm_options::remove);
    };
    const auto check_fails = [&](const std::string& reason) {
      const Outcome outcome = run_command(folder, "resume run --steps 4800");
      INFO(outcome.err);
      CHECK((outcome.status == 1 || outcome.status == 2));
      CHECK(has(outcome.err, reason));
    };

    set_writable(run.path, false);
    without_privileges([&] {
      check_fails("Permission denied");
      CHECK(run_command(folder, "eval run --device cpu --threads 1").status == 0);
    });
    set_writable(run.path, true);
    CHECK((file_contents(run.path) == before));

    set_writable(run.episodes(), false);
    without_privileges([&] { check_fails("Permission denied"); });
    set_writable(run.episodes(), true);
    for (const char* file : {"config.json", "report.html", "checkpoint.safetensors"}) {
      fs::create_symlink("/dev/full", run.path / (file + std::string(".partial")));
      check_fails(file + std::string(".partial: No space left on device; make room"));
    }
    CHECK(read_file(run.checkpoint()) == before.at(run.checkpoint()));
    run_command(folder, "resume run --steps 4800 --json").json();
    check_equal_runs({folder / "whole"}, run);
  }

  TEST_CASE("a run whose last report could not be written is not finished") {
    const TemporaryFolder folder;
    const RunFolder run{folder / "run"};
    run_command(folder, kTinyTraining + "--steps 1200 --out run").json();
    const std::string earlier = read_file(run.report());
    fs::create_symlink("/dev/full", run.path / "report.html.partial");
    CHECK(run_command(folder, "resume run --steps 1600").status == 1);
    CHECK(run_command(folder, "resume run --json").json().contains("returns"));
    CHECK((read_file(run.report()) != earlier));
    CHECK(read_metrics(run.metrics()).at("eval/score").steps == std::vector<int64_t>{1600});
  }

  TEST_CASE("a diverged run names the operation at fault, and goes on from its last checkpoint at a lower rate") {
    const TemporaryFolder folder;
    const RunFolder run{folder / "run"};
    run_command(folder, kTinyTraining + "--steps 2400 --out whole").json();
    const Outcome outcome =
        run_command(folder, kTinyTraining + "--steps 2400 --not_finite_limit 3 --world_model.rate 1e9 --out run");
    INFO(outcome.err);
    CHECK(outcome.status == 1);
    CHECK(has(outcome.err, "The first bad operation is "));
    CHECK(has(outcome.err, " world/"));

    nlohmann::json config = nlohmann::json::parse(read_file(run.config()));
    config["world_model.rate"] = 1e-3;
    write_atomically(run.config(), config.dump());
    run_command(folder, "resume run --json").json();
    check_equal_runs({folder / "whole"}, run);
  }
}

}  // namespace bricks
