#include "cli/sweep/grid.h"

#include <algorithm>

#include "tensor/io/files.h"
#include "tests/support.h"

namespace bricks {
namespace {

using Names = std::vector<std::string>;

constexpr const char* kFolder = "/runs";

Grid grid_from(const std::string& text) {
  const TemporaryFolder folder;
  write_atomically(folder / "grid.json", text);
  return read_grid(folder / "grid.json");
}

Names names_of(const std::vector<Job>& jobs) {
  Names names;
  for (const Job& job : jobs) {
    names.push_back(job.name);
    for (const size_t earlier : job.after) names.back() += " after " + jobs.at(earlier).name;
  }
  return names;
}

TEST_SUITE("cli") {
  TEST_CASE("an option of sweep takes the words up to the next one") {
    CHECK(parse_axes({"--seed", "0", "1", "--train-ratio=4", "8", "--flag", "--list", "8,16"}) ==
          Axes{{"seed", {"0", "1"}}, {"train_ratio", {"4", "8"}}, {"flag", {"true"}}, {"list", {"8,16"}}});
    CHECK(input_error_of([] { parse_axes({"--seed", "0,1"}); }).find("with spaces") != std::string::npos);
  }

  TEST_CASE("a job's folder depends on its own settings alone") {
    const Grid grid = grid_from(
        "\xEF\xBB\xBF"
        R"({"seed": [0, 1], "steps": 1e3, "device": "cpu", // A comment.
      "experiments": {"a": {"batch": [16, "8e0"]}, "again": {"batch": 8},
                      "b": {"agent": "dreamer", "seed": 5, "rssm": {"deter": 64}}}})");
    CHECK(names_of(expand(grid, kFolder)) ==
          Names{"bricks-wm/walker_walk/seed-0", "bricks-wm/walker_walk/seed-1", "bricks-wm,batch=8/walker_walk/seed-0",
                "bricks-wm,batch=8/walker_walk/seed-1", "dreamer,rssm.deter=64/walker_walk/seed-5"});
  }

  TEST_CASE("a transfer follows the source that has its seed and settings") {
    const Grid grid = grid_from(R"({"seed": [0, 1], "batch": 8, "task": ["walker_walk", "walker_run"], "experiments": {
      "a": {"agent": ["dreamer", "bricks-wm"]}, "b": {"from": "a", "from_task": "walker_run", "length": 32}}})");
    CHECK(
        names_of(expand(grid, kFolder, {"b"})) ==
        Names{
            "bricks-wm,batch=8/walker_run/seed-0", "bricks-wm,batch=8/walker_run/seed-1",
            "bricks-wm,batch=8/walker_run-to-walker_walk,length=32/seed-0 after bricks-wm,batch=8/walker_run/seed-0",
            "bricks-wm,batch=8/walker_run-to-walker_walk,length=32/seed-1 after bricks-wm,batch=8/walker_run/seed-1"});
  }

  TEST_CASE("a job that names a folder of the sweep waits for every job in it") {
    const Grid grid = grid_from(R"({"agent": "dreamer", "experiments": {
      "other": {"seed": 9},
      "play": [{"folder": "walker", "task": "walker_run"}, {"folder": "walker", "seed": 1}],
      "learn": {"agent": "bricks-wm", "data": "@walker/"},
      "reuse": {"from": "learn", "task": "walker_run"}}})");
    const std::vector<Job> jobs = expand(grid, kFolder, {"reuse"});
    REQUIRE(jobs.size() == 4);
    CHECK(jobs[0].name == "walker/dreamer/walker_run/seed-0");
    CHECK(jobs[1].name == "walker/dreamer/walker_walk/seed-1");
    CHECK(jobs[2].after == std::vector<size_t>{0, 1});
    CHECK(jobs[2].given.at("data") == "/runs/walker");
    CHECK(jobs[3].after == std::vector<size_t>{2});
    CHECK(jobs[3].given.at("transfer.source") == "/runs/" + jobs[2].name);
    CHECK(names_of(expand(grid, "/elsewhere", {"reuse"})) == names_of(jobs));
  }

  TEST_CASE("experiments may come in any order, as after a tool has sorted the keys") {
    const std::string play = R"("play": {"folder": "set"})", learn = R"("learn": {"data": "@set"})",
                      reuse = R"("again": {"from": "learn", "task": "walker_run"})";
    const auto jobs = [](const std::string& experiments) {
      return names_of(expand(grid_from(R"({"experiments": {)" + experiments + "}}"), kFolder));
    };
    CHECK(jobs(reuse + "," + learn + "," + play) == jobs(play + "," + learn + "," + reuse));
    CHECK(
        input_error_of([&] { jobs(R"("a": {"from": "b"}, "b": {"from": "a"})"); }).starts_with("in experiment \"a\""));
  }

  TEST_CASE("a grid reads the same as Windows saves it") {
    const Grid grid = grid_from("\xEF\xBB\xBF// Seeds.\r\n{\r\n  \"seed\": [0, /* and */ 1] // Two.\r\n}\r\n");
    CHECK(grid.shared == Axes{{"seed", {"0", "1"}}});
    CHECK(input_error_of([] { grid_from(std::string(100'000, '[')); }).ends_with("nests deeper than 32 levels"));
    CHECK(input_error_of([] { read_grid("modular"); }).find("modular-tasks") != std::string::npos);
  }

  TEST_CASE("a mistake anywhere in a grid is named") {
    for (const auto& mistake :
         {std::pair{R"({"batch": [8, 0]})", "batch cannot be \"0\""},
          {R"({"bach": 8})", "did you mean \"batch\""},
          {R"({"seed": []})", "seed has no values"},
          {R"({"steps": [10, 20]})", "give steps one value"},
          {R"({"experiments": {"a": {}, "b": {"from": "c"}}})", "unknown experiment \"c\""},
          {R"({"experiments": {"a": {}, "b": {"from": "a"}}})", "\"b\" has no jobs"},
          {R"({"experiments": {"a": {}, "b": {"from": "a", "task": "hopper_hop", "rssm.deter": 8}}})",
           "keeps its source's rssm.deter"},
          {R"({"ablation": "rbg"})", "needs a background"},
          {R"({"experiments": []})", "must name some"},
          {R"({"experiments": {"a": {}, "a": {"batch": 8}}})", "gives \"a\" twice"},
          {R"({"data": "@walker"})", "no earlier job lies there"},
          {R"({"experiments": {"a": {"folder": "../up"}}})", "\"folder\" cannot be"},
          {R"({"experiments": {"a": {"folder": "x"}, "b": {"folder": "x", "data": "@x"}}})", "would add to x"},
          {R"({"seed": )", "is not valid JSON"}}) {
      const std::string message = input_error_of([&] { expand(grid_from(mistake.first), kFolder); });
      CHECK_MESSAGE(message.find(mistake.second) != std::string::npos, message);
    }
  }

  TEST_CASE("the paper's grid is valid under every preset") {
    Grid grid = read_grid("paper");
    // Scratch, baselines, transfers, RBG, NI sources and transfers, no mask, interface scale 1.
    CHECK(expand(grid, kFolder).size() == 3 * (4 + 8 + 12 + 4 + 4 + 12 + 4 + 4));
    for (const char* preset : {"small", "smoke"}) {
      grid.replace({{"preset", {preset}}, {"seed", {"7"}}});
      CHECK(expand(grid, kFolder, {"transfer"}).size() == 4 + 12);
    }
    for (const Job& job : expand(grid, kFolder, {"ni"})) CHECK(job.resolved.at("loss.interface") == "0");
  }

  TEST_CASE("a second stage has its source's sizes and device, and a length and a prompt of its own") {
    const Grid grid = grid_from(R"({"device": "cpu", "experiments": {
      "model": {"agent": "modular", "data": "/walker", "offline.updates": 7, "batch": 8, "world_model.rate": 0.01},
      "same": {"from": "model", "task": "walker_run", "prompt": ["", "@home/../x"]},
      "adapt": {"from": "model", "task": "quadruped_run", "adapter": "retrain", "data": "/quadruped"},
      "other": {"from": "adapt", "offline.updates": 7}}})");
    const std::vector<Job> jobs = expand(grid, kFolder);
    REQUIRE(jobs.size() == 5);
    CHECK(jobs[1].given ==
          SettingTexts{{"device", "cpu"}, {"from", "/runs/" + jobs[0].name}, {"prompt", ""}, {"task", "walker_run"}});
    CHECK(jobs[1].resolved.at("batch") == "8");
    CHECK(jobs[1].resolved.at("offline.updates") == "50000");
    CHECK(jobs[1].resolved.at("prompt") == "run fast clean like a human");
    CHECK(jobs[2].given.at("prompt") == "@home/../x");
    CHECK(std::ranges::count(jobs[2].name, '/') == 2);
    CHECK(jobs[4].after == std::vector<size_t>{3});
    CHECK(jobs[4].resolved.at("data") == "/quadruped");
    CHECK(jobs[4].name.find("-to-quadruped_run,offline.updates=7") != std::string::npos);
  }

  TEST_CASE("the ModularAgent paper's grids are valid, and share their models") {
    CHECK(expand(read_grid("modular-data"), kFolder).size() == 4 + 10);
    Grid tasks = read_grid("modular-tasks"), bodies = read_grid("modular-bodies");
    for (Grid* grid : {&tasks, &bodies}) grid->replace({{"seed", {"0"}}});
    CHECK(expand(tasks, kFolder).size() == 3 * (4 + 10) + 10);
    // Models; then for six pairs of bodies, three tasks by each adapter and one retrained model.
    CHECK(expand(bodies, kFolder).size() == 3 * (3 + 6 * (3 + 3 + 1)) + 9);
    CHECK(expand(tasks, kFolder)[0].name == expand(bodies, kFolder)[0].name);
  }

  TEST_CASE("the DLPWM paper's grid is valid under every preset, and its world models go on online") {
    Grid grid = read_grid("dlpwm");
    CHECK(expand(grid, kFolder).size() ==
          2 * (1 + 1 + 2 + 1 + 3));  // Lift, its baseline, the arena, the graph, smoothing.
    for (const Job& job : expand(grid, kFolder))
      CHECK(job.resolved.at("data").ends_with("data/" + job.resolved.at("task")));
    const Job online = expand(grid, kFolder, {"lift"})[0];
    grid.replace({{"steps", {"0"}}});
    CHECK(expand(grid, kFolder, {"lift"})[0].name == online.name);
    for (const char* preset : {"small", "smoke"}) {
      grid.replace({{"preset", {preset}}, {"seed", {"7"}}});
      CHECK(expand(grid, kFolder).size() == 8);
    }
  }
}

}  // namespace
}  // namespace bricks
