#include "cli/sweep/slurm.h"

#include "tests/cli/sweep/support.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

// Run from a shell or expanded by Slurm, it would name another folder.
const std::string kAwkwardName = "a'b\"$(>made)`>made`;%j\\*";

void wait_until(const std::function<bool()>& condition) {
  for (int attempt = 0; attempt < 3000 && !condition(); ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  REQUIRE(condition());
}

bool is_queue_empty() { return output_lines({"squeue", "--noheader"}).empty(); }

size_t count_in(const fs::path& file, const std::string& text) {
  const std::string content = fs::exists(file) ? read_file(file) : "";
  size_t count = 0;
  for (size_t at = content.find(text); at != std::string::npos; at = content.find(text, at + 1)) ++count;
  return count;
}

// These tests cancel and pre-empt jobs, so they never run on a cluster that has users.
struct Cluster {
  Cluster() { REQUIRE_MESSAGE(std::getenv("BRICKS_TEST_CLUSTER") != nullptr, "run these with `make slurm-test`"); }
  TemporaryFolder folder;
};

TEST_SUITE("cli") {
  TEST_CASE("a batch script keeps paths as text, and succeeds only once its run has finished") {
    const TemporaryFolder folder;
    const fs::path out = folder / (kAwkwardName + " \n#SBATCH");
    const Plan plan(out, expand({.experiments = {{"main"}}}, out));
    const std::string program = fs::read_symlink("/proc/self/exe");
    std::string script = array_script(plan, {0});
    script.replace(script.find(program), program.size(), folder / "program");
    write_atomically(folder / "array.sh", script);
    for (const std::string finished : {"true", "false"}) {
      write_atomically(folder / "program",
                       "#!/bin/sh\ncd ${0%/*}\nprintf %s \"$3\" > seen\necho '{\"finished\":" + finished + "}'\n");
      fs::permissions(folder / "program", fs::perms::owner_all);
      Process job({"env", "-C", folder.path(), "SLURM_ARRAY_TASK_ID=0", "bash", "array.sh"}, folder / "log");
      wait_until([&] { return job.poll().has_value(); });
      CHECK(job.poll() == (finished == "true" ? 0 : 1));
      CHECK(read_file(folder / "seen") == plan.run_folder(0).path.string());
    }
    CHECK(!fs::exists("made"));
  }

  TEST_CASE("a batch script starts only once all that it needs has finished, and passes its settings on as text") {
    const TemporaryFolder folder;
    const fs::path out = folder / kAwkwardName;
    const Grid grid{.experiments = {{.name = "play", .axes = {{"seed", {"0", "1"}}}, .folder = "set"},
                                    {.name = "learn", .axes = {{"data", {"@set"}}}}}};
    const Plan plan(out, expand(grid, out));
    const std::string program = fs::read_symlink("/proc/self/exe");
    std::string script = array_script(plan, {2});
    script.replace(script.find(program), program.size(), folder / "program");
    write_atomically(folder / "array.sh", script);
    write_atomically(folder / "program", "#!/bin/sh\nprintf '%s in %s' \"$4\" \"$(pwd -P)\" > ${0%/*}/seen\n");
    fs::permissions(folder / "program", fs::perms::owner_all);
    for (const size_t finished : {0, 1}) {
      CHECK(!fs::exists(folder / "seen"));
      fs::create_directories(plan.run_folder(finished).path);
      write_atomically(plan.run_folder(finished).path / "result.json", R"({"finished":true})");
      Process job({"env", "-C", folder.path(), "SLURM_ARRAY_TASK_ID=0", "bash", "array.sh"}, folder / "log");
      wait_until([&] { return job.poll().has_value(); });
    }
    CHECK(read_file(folder / "seen") == "--data=" + (out / "set").string() + " in " + fs::current_path().string());
    CHECK(!fs::exists("made"));
  }

  TEST_CASE("a sweep that was copied off its cluster says how to go on") {
    const TemporaryFolder folder;
    fs::create_directory(folder / "slurm");
    write_atomically(folder / "slurm/jobs.json", "{}");
    const std::string path = std::getenv("PATH");
    setenv("PATH", folder.path().c_str(), 1);
    const std::string message = input_error_of([&] { queued_jobs(folder.path()); });
    setenv("PATH", path.c_str(), 1);
    CHECK(message.find("or delete " + (folder / "slurm/jobs.json").string()) != std::string::npos);
  }
}

TEST_SUITE("slurm" * doctest::skip()) {
  TEST_CASE_FIXTURE(Cluster, "transfers wait for their sources, and only what is missing is submitted again") {
    const std::string sweep = kQuickSweep + "--seed 0 1 --transfer-to cartpole_swingup --slurm --out " + kAwkwardName;
    REQUIRE(job_states(run_command(folder, kQuickSweep + "--steps 800 --out " + kAwkwardName)) == "done");
    const nlohmann::json held = run_command(folder, sweep + " --sbatch=--hold").json()["jobs"];
    CHECK(run_command(folder, sweep).json()["jobs"] == held);
    CHECK(output_lines({"squeue", "--array", "--noheader"}).size() == 4);

    output_lines({"scancel", held[0]["slurm_id"]});
    for (const int job : {1, 2, 3}) output_lines({"scontrol", "release", held[job]["slurm_id"]});
    wait_until(is_queue_empty);  // The cancelled source is short of its budget, so its transfer must not run.
    CHECK(job_states(run_command(folder, sweep + " --dry-run")) == "partial done new done");

    CHECK(job_states(run_command(folder, sweep)) == "queued done queued done");
    wait_until(is_queue_empty);
    CHECK(job_states(run_command(folder, sweep)) == "done done done done");
    CHECK(is_queue_empty());
    CHECK(std::distance(fs::directory_iterator(folder.path()), {}) == 1);
  }

  TEST_CASE_FIXTURE(Cluster, "a job waits for several others, and its own follower for it") {
    write_atomically(folder / "grid.json", R"({"steps": 2000, "experiments": {
      "play": {"folder": "set", "seed": [0, 1]},
      "learn": {"folder": "later", "data": "@set"},
      "again": {"data": "@later", "steps": 0}}})");
    const std::string sweep = kQuickSweep + "--grid grid.json --slurm --out runs";
    CHECK(job_states(run_command(folder, sweep)) == "queued queued queued queued");
    wait_until(is_queue_empty);
    CHECK(job_states(run_command(folder, sweep)) == "done done done done");
  }

  TEST_CASE_FIXTURE(Cluster, "a job checkpoints and goes on after pre-emption and at its time limit") {
    const std::string sweep = kQuickSweep + "--steps 1e9 --replay.capacity 1e4 --slurm --out runs --time-limit 1h";
    const Outcome submitted = run_command(folder, sweep);
    const std::string id = submitted.json()["jobs"][0]["slurm_id"];
    const fs::path run = folder / job_folder(submitted, 0), log = run / "log.txt";
    wait_until([&] { return fs::exists(run / "episodes/00000000-51.npz"); });

    output_lines({"sbatch", "--partition=urgent", "--cpus-per-task=2", "--output=/dev/null", "--wrap=true"});
    wait_until([&] { return count_in(log, "Training") == 2; });
    CHECK(count_in(log, "from step 0 ") == 1);

    output_lines({"scontrol", "update", "JobId=" + id, "TimeLimit=2"});  // So the warning is due.
    wait_until([&] { return count_in(log, "Training") == 3; });
    CHECK(count_in(log, "from step 0 ") == 1);
    CHECK(job_states(run_command(folder, sweep)) == "queued");

    output_lines({"scancel", id});
    wait_until(is_queue_empty);
    CHECK(job_states(run_command(folder, sweep + " --dry-run")) == "partial");
  }
}

}  // namespace
}  // namespace bricks
