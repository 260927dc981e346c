#include "cli/sweep/local.h"

#include "tests/cli/sweep/support.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

TEST_SUITE("cli") {
  TEST_CASE("a sweep checks every job before it creates anything") {
    const TemporaryFolder folder;
    CHECK(run_command(folder, kQuickSweep + "--out runs --batch 4 0").status == 2);
    CHECK(job_states(run_command(folder, kQuickSweep + "--out runs --seed 0 1 --dry-run")) == "new new");
    CHECK(fs::is_empty(folder.path()));
  }

  TEST_CASE("a failed job stops only its transfers, and the next sweep does only what is missing") {
    const TemporaryFolder folder;
    const std::string sweep = kQuickSweep + "--out runs --seed 0 1 --transfer-to cartpole_swingup --jobs 2";
    const Outcome listed = run_command(folder, sweep + " --dry-run");
    const fs::path obstacle = folder / job_folder(listed, 0) / "config.json.partial/file";
    fs::create_directories(obstacle);
    const Outcome first = run_command(folder, sweep);
    CHECK(first.status == 1);
    CHECK(job_states(first) == "failed done blocked done");

    fs::remove_all(obstacle.parent_path());
    const fs::path log = folder / job_folder(listed, 1) / "log.txt";
    const std::string before = read_file(log);
    CHECK(job_states(run_command(folder, sweep)) == "done done done done");
    CHECK(read_file(log) == before);
    CHECK(job_states(run_command(folder, sweep + " --steps 4000 --dry-run")) == "partial partial partial partial");

    const nlohmann::json groups = run_command(folder, "report runs --json").json()["groups"];
    CHECK(groups.at(1)["method"] == "bricks-wm from cartpole_balance");
    CHECK(groups[1]["results"][0]["runs"] == 2);
  }

  TEST_CASE("a job learns from the episodes of others, and a failure blocks all that follows from it") {
    const TemporaryFolder folder;
    write_atomically(folder / "grid.json", R"({"steps": 2000, "data": "", "experiments": {
      "play": {"folder": "set", "agent": "dreamer", "seed": [0, 1]},
      "learn": {"folder": "later", "agent": "dreamer", "data": "@set"},
      "again": {"agent": "dreamer", "data": "@later", "steps": 0}}})");
    const std::string sweep = kQuickSweep + "--out runs --grid grid.json --jobs 2";
    const Outcome listed = run_command(folder, sweep + " --dry-run");
    const fs::path obstacle = folder / job_folder(listed, 1) / "config.json.partial/file";
    fs::create_directories(obstacle);
    CHECK(job_states(run_command(folder, sweep)) == "done failed blocked blocked");

    fs::remove_all(obstacle.parent_path());
    CHECK(job_states(run_command(folder, sweep)) == "done done done done");
    // Each player has one episode in each of its two environments.
    CHECK(read_file(folder / job_folder(listed, 2) / "log.txt").find("4 episodes, 204 rows") != std::string::npos);
  }

  TEST_CASE("one sweep explores, learns a model and prompts it, and the report tells the prompts apart") {
    const TemporaryFolder folder;
    fs::create_directory_symlink(test_data("pretrained/xclip"), folder / "tiny");
    write_atomically(folder / "grid.json", R"({"task": "walker_stand", "experiments": {
      "play": {"folder": "walker", "agent": "plan2explore", "steps": 2000},
      "model": {"agent": "genrl", "data": "@walker", "encoder": "tiny", "embedding.width": 16, "offline.updates": 2},
      "act": {"from": "model", "offline.updates": 3, "prompt": ["", "--<b>$(>made) 'lie'"]}}})");
    const std::string sweep = "sweep --json --preset smoke --device cpu --action_repeat 40 --grid grid.json --out runs";
    setenv("XDG_CACHE_HOME", (folder / "cache").c_str(), 1);
    const Outcome first = run_command(folder, sweep);
    unsetenv("XDG_CACHE_HOME");
    REQUIRE_MESSAGE(job_states(first) == "done done done done", first.err);
    CHECK(job_states(run_command(folder, sweep + " --dry-run")) == "done done done done");
    const fs::path model = job_folder(first, 1), behaviour = folder / job_folder(first, 3);
    CHECK(read_file(folder / model / "log.txt").find("no policy yet") != std::string::npos);
    check_refusal(folder, "eval " + model.string(), "no policy yet");
    CHECK(read_file(behaviour / "report.html").find("“--&lt;b&gt;$(&gt;made) &#39;lie&#39;”") != std::string::npos);

    const nlohmann::json scored = run_command(folder, "eval --json " + job_folder(first, 2).string()).json();
    CHECK(scored["paper_score"].get<double>() == doctest::Approx((scored["mean_return"].get<double>() - 150) / 820));
    const nlohmann::json report = run_command(folder, "report runs --json").json();
    Words names;
    for (const auto& group : report["groups"]) names.push_back(group["method"]);
    CHECK(names == Words{"genrl from walker", R"(genrl from walker, prompt="--<b>$(>made) 'lie'")", "plan2explore"});

    const std::string more = "sweep --json --dry-run --out more --seed 1 2 --task walker_run --from " + model.string();
    CHECK(job_states(run_command(folder, more)) == "new new");
  }

  TEST_CASE("Ctrl-C checkpoints a sweep, and the next one resumes it") {
    const TemporaryFolder folder;
    const std::string sweep = kQuickSweep + "--out runs --agent dreamer --seed 0 1 --steps ";
    const fs::path run = folder / job_folder(run_command(folder, sweep + "1e6 --dry-run"), 0);
    Command command(folder, sweep + "1e6");
    command.wait_for(run / "episodes/00000000-51.npz");
    CHECK(run_command(folder, sweep + "1e6").status == 2);  // The folder is taken.
    const Outcome stopped = command.end_with(SIGINT);
    CHECK(stopped.status == 0);
    CHECK(job_states(stopped) == "partial new");
    CHECK(read_file(run / "log.txt").find("Stopped on request") != std::string::npos);

    const Outcome again = run_command(folder, sweep + "1e6 --time-limit 0.1s");
    CHECK(again.err.starts_with("resumed"));
    CHECK(job_states(again) == "partial new");

    nlohmann::json config = nlohmann::json::parse(read_file(run / "config.json"));
    config["batch"] = 5;
    write_atomically(run / "config.json", config.dump());
    CHECK(run_command(folder, sweep + "1e6").err.find("has batch \"5\" where the grid has \"4\"") != std::string::npos);
  }

  TEST_CASE("jobs take the listed GPUs, or else the free ones") {
    CHECK(free_gpus("2,0") == Words{"2", "0"});

    const TemporaryFolder folder;
    const std::string path = std::getenv("PATH");
    const auto free_among = [&](const std::string& cards) {
      write_atomically(folder / "nvidia-smi", "#!/bin/sh\nprintf '" + cards + "'\n");
      fs::permissions(folder / "nvidia-smi", fs::perms::owner_all);
      return free_gpus(nullptr);
    };
    setenv("PATH", folder.path().c_str(), 1);
    CHECK(free_among("GPU-a, 30000\nGPU-b, 4\nGPU-c, 600\n") == Words{"GPU-b", "GPU-c"});
    CHECK(input_error_of([&] { free_among("GPU-a, 30000\n"); }).starts_with("Every GPU is in use"));
    setenv("PATH", path.c_str(), 1);
  }
}

}  // namespace
}  // namespace bricks
