// The program as a user meets it.
#include <fmt/core.h>

#include "rl/agent.h"
#include "tensor/cuda/cuda.h"
#include "tests/cli/command.h"
#include "tests/cli/self_contained_agents.h"
#include "tests/rl/run_contents.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

bool has(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

}  // namespace

TEST_SUITE("cli") {
  TEST_CASE("bad input gets one line and status 2, and creates nothing") {
    const TemporaryFolder folder;
    append_to_file(folder / "broken.json", "{\"steps\": ");
    append_to_file(folder / "future.json", "{\"format\": 2}");
    const auto before = file_contents(folder.path());
    const std::string train = "train --preset smoke --device cpu --out a/run ";
    const std::vector<std::pair<std::string, std::string>> cases = {
        {train + "--agent dremer", "did you mean \"dreamer\""},
        {train + "--task walker-walk", "did you mean \"walker_walk\""},
        {train + "--preset tiny", "unknown preset"},
        {train + "--rssm.detr 8", "did you mean \"rssm.deter\""},
        {train + "--observation state", "bricks-wm learns from pixels only"},
        {train + "--agent tdmpc2 --frame_size 32", "give 39 or more"},
        {train + "--agent tdmpc2 --latent.group 7", "does not divide"},
        {train + "--agent tdmpc2 --plan.elites 99", "exceeds plan.samples"},
        {train + "--agent tdmpc2 --length 600", "lower --length"},
        {train + "--steps many", "steps cannot be \"many\""},
        {train + "--batch -1", "batch cannot be \"-1\""},
        {train + "--frame_size 7", "frame"},
        {train + "--time-limit soon", "--time-limit"},
        {train + "stray", "unexpected \"stray\""},
        {train + "--replay.capacity 100", "raise it to 2004"},
        {train + "--steps 1e12 --replay.capacity 2e9", "lower --replay.capacity"},
        {train + "--config absent.json", "absent.json"},
        {train + "--config broken.json", "broken.json"},
        {train + "--config future.json", "format 2"},
        {"train --preset smoke --out broken.json/run", "Cannot write a run"},
        {"train", "--out is required"},
        {"trian", "did you mean \"train\""},
        {"resume absent", "holds no run"},
        {"eval absent", "holds no run"},
        {"list task", "did you mean \"tasks\""},
        {"bench --agent dremer", "did you mean \"dreamer\""}};
    for (const auto& [line, expected] : cases) check_refusal(folder, line, expected);
    if (cuda_problem()) check_refusal(folder, train + "--device cuda", *cuda_problem());
    CHECK((file_contents(folder.path()) == before));
  }

  TEST_CASE("train writes a run folder, which eval, train and resume then leave as it is") {
    const TemporaryFolder folder;
    const RunFolder run{folder / "run"};
    const Outcome trained = run_command(folder, kQuickTraining + "--steps 2400 --out run --json");
    const nlohmann::json result = trained.json();
    CHECK(result["finished"] == true);
    CHECK(result["step"] == 2400);
    for (const char* part : {"CPU", "parameters", "Memory"}) CHECK(has(trained.err, part));
    const auto metrics = read_metrics(run.metrics());
    for (const char* key : {"episode/score", "eval/score", "mask/iou", "mask/off_body", "openloop/error",
                            "openloop/repeat_error", "loss/image", "time/seconds"}) {
      CHECK_MESSAGE(metrics.contains(key), key);
    }
    const nlohmann::json config = nlohmann::json::parse(read_file(run.config()));
    CHECK(config["format"] == 1);
    CHECK(config["train_ratio"] == 4);
    CHECK(config.contains("commit"));
    for (const char* part : {"Truth", "Prediction", "Mask", "Agent layer", "Background layer", "<svg"}) {
      CHECK(has(read_file(run.report()), part));
    }

    const auto before = file_contents(run.path);
    CHECK(run_command(folder, "eval run --device cpu --json").json()["returns"] == result["returns"]);
    const nlohmann::json scored = run_command(folder, "eval run --episodes 3 --video a.gif --json").json();
    const std::vector<double> returns = scored["returns"];
    CHECK(scored["mean_return"].get<double>() == doctest::Approx((returns.at(0) + returns.at(1) + returns.at(2)) / 3));
    CHECK(read_file(folder / "a.gif").starts_with("GIF89a"));
    check_refusal(folder, "eval run --episodes 0", "--episodes");
    check_refusal(folder, kQuickTraining + "--out run", "already holds a run");
    const Outcome again = run_command(folder, "resume run");
    CHECK(again.status == 0);
    CHECK(has(again.out, "bricks resume run --steps 4800"));
    CHECK((file_contents(run.path) == before));

    // Its config.json repeats it, also after an editor on Windows has been at it.
    std::string edited = "\xEF\xBB\xBF// Mine.\r\n";
    for (const char letter : read_file(run.config())) edited += letter == '\n' ? "\r\n" : std::string(1, letter);
    append_to_file(folder / "edited.json", edited);
    CHECK(run_command(folder, "train --config edited.json --out twin --json").json()["finished"] == true);
    check_equal_runs(run, {folder / "twin"});

    fs::resize_file(run.checkpoint(), 1000);
    check_refusal(folder, "resume run --steps 1e4", "checkpoint.safetensors");
    fs::remove(run.checkpoint());
    check_refusal(folder, "resume run --steps 1e4", "is missing");
  }

  TEST_CASE("N steps and a resume equal 2N steps, in mid-episode and on other thread counts") {
    for (const std::string& agent : self_contained_agents()) {
      CAPTURE(agent);
      const TemporaryFolder folder;
      const std::string train = kQuickTraining + "--json --agent " + agent;
      CHECK(run_command(folder, train + " --steps 4800 --threads 1 --out whole").json()["updates"] > 20);
      run_command(folder, train + " --steps 2400 --threads 2 --out halves").json();
      run_command(folder, "resume halves --steps 4800 --threads 3 --json").json();
      check_equal_runs({folder / "whole"}, {folder / "halves"});
    }
  }

  TEST_CASE("a run from state draws no frames, resumes exactly and can still be filmed") {
    const TemporaryFolder folder;
    const std::string train = kQuickTraining + "--json --agent tdmpc2 --observation state";
    CHECK(run_command(folder, train + " --steps 4800 --out whole").json()["updates"] > 20);
    run_command(folder, train + " --steps 2400 --out halves").json();
    const nlohmann::json resumed = run_command(folder, "resume halves --steps 4800 --json").json();
    check_equal_runs({folder / "whole"}, {folder / "halves"});
    const NamedArrays episode = read_episodes({folder / "whole"}).begin()->second;
    CHECK(episode.at("image").size() == 0);
    CHECK(episode.at("state").shape() == Shape{51, 5});
    CHECK(run_command(folder, "eval whole --device cpu --video a.gif --json").json()["returns"] == resumed["returns"]);
    CHECK(fs::file_size(folder / "a.gif") > 5'000);
  }

  TEST_CASE("a run that takes its weights from another, and dies before its first checkpoint, takes them again") {
    const TemporaryFolder folder;
    setenv("BRICKS_CACHE", (folder / "cache").c_str(), 1);
    fs::create_directory_symlink(test_data("pretrained/xclip"), folder / "tiny");
    const std::string sizes = " --task walker_stand --preset smoke --device cpu --action_repeat 40 --json ";
    run_command(folder, "collect --policy random --episodes 2 --out data/walker_stand" + sizes).json();
    run_command(folder, "train --agent modular --data data --encoder tiny --embedding.width 16 --out source" + sizes)
        .json();
    for (const std::string adapter : {"none", "retrain"}) {
      CAPTURE(adapter);
      const RunFolder whole{folder / adapter}, restarted{folder / (adapter + "-restarted")};
      run_command(folder, fmt::format("train --from source --data data --adapter {0} --out {0} --json", adapter))
          .json();
      fs::create_directory(restarted.path);
      fs::copy(whole.config(), restarted.path);
      run_command(folder, "resume --json " + adapter + "-restarted").json();
      check_equal_runs(whole, restarted);
    }
    unsetenv("BRICKS_CACHE");
  }

  TEST_CASE("signals and the time limit stop a run with a checkpoint, and a second process is refused") {
    const TemporaryFolder folder;
    const RunFolder run{folder / "run"};
    const std::string train = kQuickTraining + "--steps 1e9 --replay.capacity 1e4 --json ";
    CHECK(run_command(folder, train + "--time-limit 0s --out run").json()["finished"] == false);
    int64_t reached = 0;
    for (const int signal : {SIGINT, SIGTERM}) {
      fs::remove(run.report());
      Command running(folder, "resume run --json");
      running.wait_for(run.report());
      check_refusal(folder, "resume run", "Another process");
      const nlohmann::json result = running.end_with(signal).json();
      CHECK(result["finished"] == false);
      CHECK(result["step"] > reached);
      reached = result["step"];
      CHECK(read_checkpoint(run.checkpoint()).step() == reached);
    }
  }

  TEST_CASE("a run that is killed again and again ends like an unbroken one") {
    const TemporaryFolder folder;
    const std::string train = kQuickTraining + "--agent dreamer --steps 12000 --json ";
    run_command(folder, train + "--out whole").json();
    const RunFolder killed{folder / "killed"};
    for (const char* moment : {"config.json", "episodes/00000001-51.npz", "report.html", "episodes/00000004-51.npz",
                               "episodes/00000011-51.npz"}) {
      Command running(folder,
                      fs::exists(killed.config()) ? "resume killed" : train + "--checkpoint.seconds 0 --out killed");
      running.wait_for(killed.path / moment);
      running.end_with(SIGKILL);
    }
    CHECK(run_command(folder, "resume killed --json").json()["finished"] == true);
    check_equal_runs({folder / "whole"}, killed);
  }

  TEST_CASE("bench reports its figures, and a profile that accounts for every product") {
    const TemporaryFolder folder;
    const nlohmann::json result =
        run_command(folder, "bench --agent dreamer --preset smoke --device cpu --updates 2 --profile --json").json();
    for (const char* key : {"update_ms", "act_ms", "startup_s", "peak_bytes", "kernels", "flops", "sgemm_gflops"}) {
      CHECK_MESSAGE(result.at(key) > 0, key);
    }
    for (const char* table : {"modules", "kernels"}) {
      int64_t flops = 0;
      for (const nlohmann::json& line : result["profile"][table]) flops += line["flops"].get<int64_t>();
      CHECK(result["flops"] == flops);
    }
  }

  TEST_CASE("list, doctor and help answer") {
    const TemporaryFolder folder;
    const nlohmann::json listed = run_command(folder, "list --json").json();
    CHECK(listed["agents"][0]["name"] == "bricks-wm");
    CHECK(listed["tasks"].size() == 22);
    const std::string settings = run_command(folder, "list settings --agent dreamer --preset small").out;
    CHECK(has(settings, "--rssm.deter"));
    CHECK(!has(settings, "--slots.width"));
    CHECK(run_command(folder, "doctor --device cpu --json").json()["ok"] == true);
    for (const char* command : {"train", "resume", "eval", "bench", "doctor", "list"}) {
      const Outcome help = run_command(folder, fmt::format("{} --help", command));
      CHECK(help.status == 0);
      CHECK(has(help.out, "--json"));
    }
  }
}

}  // namespace bricks
