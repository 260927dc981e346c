#include "envs/prompts.h"
#include "rl/metrics.h"
#include "rl/run_config.h"
#include "tests/cli/command.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;
using doctest::Approx;

// A budget of 200 steps, with a score at 100 and at 200.
void write_run(const fs::path& folder, SettingTexts settings, const std::vector<double>& scores) {
  MetricsLog log(folder);
  for (size_t index = 0; index < scores.size(); ++index) {
    const int64_t step = 100 * (static_cast<int64_t>(index) + 1);
    log.write(step, {{"loss/image", 7}});
    log.write(step, {{"eval/score", scores[index]}});
  }
  settings["steps"] = "200";
  RunConfig(settings).write(folder / "config.json");
}

void write_seeds(const TemporaryFolder& folder) {
  write_run(folder / "runs/a/0", {{"seed", "0"}}, {0, 10});
  write_run(folder / "runs/a/1", {{"seed", "1"}, {"device", "cpu"}}, {4, 20});
  write_run(folder / "runs/a/2", {{"seed", "2"}, {"threads", "3"}}, {8, 30});
}

// As another build might have written it: 30 minutes of offline training, and one evaluation.
void write_stage(const fs::path& folder, nlohmann::json settings, double score) {
  MetricsLog log(folder);
  log.write(0, {{"time/seconds", 900}});
  log.write(0, {{"time/seconds", 1800}});
  log.write(0, {{"eval/score", score}});
  settings.update({{"agent", "prompted"}, {"steps", 0}});
  write_atomically(folder / "config.json", settings.dump());
}

bool holds(const fs::path& file, const std::string& text) { return read_file(file).find(text) != std::string::npos; }

TEST_SUITE("cli") {
  TEST_CASE("report groups seeds, and parts agents, tasks and settings") {
    const TemporaryFolder folder;
    write_seeds(folder);
    write_run(folder / "runs/b", {{"batch", "8"}}, {1, 2});
    write_run(folder / "runs/c", {{"agent", "dreamer"}, {"batch", "8"}}, {1});
    write_run(folder / "runs/d", {{"task", "walker_run"}}, {1, 2});
    write_run(folder / "runs/e", {{"seed", "3"}}, {});
    fs::create_directory_symlink(folder / "runs", folder / "runs/loop");

    const nlohmann::json result = run_command(folder, "report runs runs/a/1 --out out/page.html --json").json();
    std::vector<std::string> names;
    for (const auto& group : result["groups"]) names.push_back(group["method"]);
    CHECK(names == std::vector<std::string>{"bricks-wm", "bricks-wm", "bricks-wm, batch=8", "dreamer"});
    const nlohmann::json& end = result["groups"][1]["results"].at(0);
    CHECK(end["step"] == 200);
    CHECK(end["runs"] == 3);
    CHECK(end["mean"] == 20);
    CHECK(end["mean_ci95"].get<double>() == Approx(24.8414));
    CHECK(end["auc"] == 8);  // Of 2.5, 8 and 13.5.
    CHECK(end["auc_ci95"].get<double>() == Approx(13.6628));
    CHECK(result["groups"][3]["results"][0]["mean"].is_null());
    CHECK(result["notes"] ==
          nlohmann::json{"runs/c ends at step 100 of 200.", "runs/e has no eval/score and is left out."});
    CHECK(holds(folder / "out/page.html", "20.0 ± 24.8"));
    CHECK(holds(folder / "out/page-curves.csv", "\"bricks-wm\",\"walker_walk\",100,3,4,9.936"));

    const nlohmann::json loss = run_command(folder, "report runs/a --metric loss/image --at 0.15K --json").json();
    CHECK(loss["groups"][0]["results"][0]["step"] == 150);
    CHECK(loss["groups"][0]["results"][0]["mean"] == 7);
  }

  TEST_CASE("report sets sources against targets, and keeps names as text") {
    const TemporaryFolder folder;
    write_seeds(folder);
    for (const std::string seed : {"0", "1"}) {
      write_run(folder / "runs" / seed, {}, {10, seed == "0" ? 40. : 60.});
      write_atomically(folder / "runs" / seed / "config.json", nlohmann::json{{"agent", "=<b>"},
                                                                              {"task", "walker_run"},
                                                                              {"steps", 200},
                                                                              {"seed", seed},
                                                                              {"transfer.source", seed},
                                                                              {"transfer.source_task", "walker_walk"}}
                                                                   .dump());
    }
    REQUIRE(run_command(folder, "report runs").status == 0);
    CHECK(read_file(folder / "comparison-matrix.csv") ==
          "\"statistic\",\"env_step\",\"method\",\"walker_run\",\"walker_walk\"\n"
          "\"mean\",200,\"'=<b> from walker_walk\",50,\n\"mean\",200,\"bricks-wm\",,20\n"
          "\"auc\",200,\"'=<b> from walker_walk\",20,\n\"auc\",200,\"bricks-wm\",,8\n");
    CHECK(holds(folder / "comparison.html", "walker_walk to walker_run"));
    CHECK(holds(folder / "comparison.html", "Source by target at 200 steps"));
    CHECK(!holds(folder / "comparison.html", "<b>"));
  }

  TEST_CASE("report gives normalised scores and hours, and parts prompts and sources") {
    const TemporaryFolder folder;
    const std::string own = find_prompt("walker_run")->prompt, other = "=<i>fall, \"now\"";
    for (const std::string seed : {"0", "1"}) {
      const auto write = [&](const char* name, const char* task, int stage, const fs::path& from,
                             const std::string& prompt, double score) {
        // The sweep has been moved since.
        const fs::path source = from.empty() ? "" : "/gone/runs" / from / seed;
        write_stage(folder / "runs" / name / seed,
                    {{"task", task}, {"stage", stage}, {"seed", seed}, {"from", source}, {"prompt", prompt}}, score);
      };
      write("walker", "walker_stand", 1, "", "", 1);
      write("own", "walker_run", 2, "walker", own, seed == "0" ? 363 : 437);
      write("other", "walker_run", 2, "walker", other, 30);
      write("cheetah", "cheetah_run", 1, "", "", 1);
      write("adapted", "walker_stand", 1, "cheetah", "", 1);
      write("far", "walker_run", 2, "adapted", own, 770);
    }
    const nlohmann::json result = run_command(folder, "report runs --json").json();
    const nlohmann::json& groups = result["groups"];
    CHECK(result["notes"].empty());
    REQUIRE(groups.size() == 3);
    CHECK(groups[0]["source"] == "cheetah");
    CHECK(groups[0]["final"]["source_hours"] == 1);
    CHECK(groups[0]["final"]["measured_score"].get<double>() == Approx(1));

    const auto plain =
        std::ranges::find(groups, "prompted from walker", [](const auto& group) { return group["method"]; });
    REQUIRE(plain != groups.end());
    const nlohmann::json& end = (*plain)["final"];
    const double random = find_prompt("walker_run")->measured_random;
    CHECK(end["runs"] == 2);
    CHECK(end["paper_score"].get<double>() == Approx(0.5));  // 400 lies midway from 30 to 770.
    CHECK(end["measured_score"].get<double>() == Approx((400 - random) / (770 - random)));
    CHECK(end["hours"] == 0.5);
    CHECK(end["source_hours"] == 0.5);
    CHECK(holds(folder / "comparison.html", "0.50 ± 0.64"));  // 12.706 x 0.05
    CHECK(holds(folder / "comparison.html", "prompt=&quot;=&lt;i&gt;fall"));
    CHECK(!holds(folder / "comparison.html", "<i>"));
    CHECK(holds(folder / "comparison-final.csv", "\"prompted from walker\",\"walker_run\",0,2,400,"));

    check_refusal(folder, "report runs/walker", "no policy yet");
    fs::remove_all(folder / "runs/walker");
    CHECK(run_command(folder, "report runs/own --json").json()["notes"].size() == 2);
  }

  TEST_CASE("an evaluation that comes within a round of steps counts where it was due") {
    const TemporaryFolder folder;
    for (const int seed : {0, 1}) {
      MetricsLog log(folder / "runs" / std::to_string(seed));
      log.write(100 + 3 * seed, {{"eval/score", 10 + seed}});
      log.write(150 + 2 * seed, {{"eval/score", 20 + seed}});
      RunConfig({{"seed", std::to_string(seed)}, {"steps", "150"}, {"eval.every", "100"}})
          .write(folder / "runs" / std::to_string(seed) / "config.json");
    }
    const nlohmann::json group = run_command(folder, "report runs --at 100 99 --json").json()["groups"].at(0);
    CHECK(group["results"][0]["runs"] == 0);
    CHECK(group["results"][1]["mean"] == 10.5);
    CHECK(group["final"]["mean"] == 20.5);
    CHECK(holds(folder / "comparison.html", "Return at 100"));
    CHECK(!holds(folder / "comparison.html", "Return at 99"));  // It would be empty.
  }

  TEST_CASE("an offline metric ends at its last value, and builds that spell a setting differently agree") {
    const TemporaryFolder folder;
    write_stage(folder / "runs/0", {{"task", "walker_run"}, {"seed", 0}, {"clip", 100}}, 1);
    write_stage(folder / "runs/1", {{"task", "walker_run"}, {"seed", 1}, {"clip", 100.0}}, 1);
    append_to_file(folder / "runs/1/metrics.jsonl", R"({"step":0,"time/seconds":2)");  // It is being written.
    const nlohmann::json groups = run_command(folder, "report runs --metric time/seconds --json").json()["groups"];
    REQUIRE(groups.size() == 1);
    CHECK(groups[0]["final"]["mean"] == 1800);
    CHECK(groups[0]["final"]["hours"] == 0.5);
  }

  TEST_CASE("one report's runs are another's published curves") {
    const TemporaryFolder folder;
    write_seeds(folder);
    REQUIRE(run_command(folder, "report runs --out first.html").status == 0);
    const nlohmann::json groups = run_command(folder, "report runs --compare first-runs.csv --json").json()["groups"];
    CHECK(groups.at(1)["method"] == "bricks-wm (published)");
    CHECK(groups[1]["results"] == groups[0]["results"]);
  }

  TEST_CASE("report refuses bad input and replaces nothing that it reads") {
    const TemporaryFolder folder;
    write_seeds(folder);
    fs::create_directory(folder / "empty");
    write_atomically(folder / "x-runs.csv", "method,task,seed,env_step,return\n");
    for (const auto& refusal : {std::pair{"runs empty", "empty holds no runs"},
                                {"absent", "absent holds no runs"},
                                {"runs --metric eval/scor", "such as \"eval/score\""},
                                {"runs --out runs", "--out names the page"},
                                {"runs --out x-runs.csv/page.html", "Cannot write"},
                                {"runs --out runs/a/0/report.html", "would replace"},
                                {"runs --out x.html --compare x-runs.csv", "would replace x-runs.csv"}}) {
      const Outcome outcome = run_command(folder, std::string("report ") + refusal.first);
      CHECK(outcome.status == 2);
      CHECK_MESSAGE(outcome.err.find(refusal.second) != std::string::npos, outcome.err);
    }
    CHECK(std::distance(fs::directory_iterator(folder.path()), {}) == 3);
  }
}

}  // namespace
}  // namespace bricks
