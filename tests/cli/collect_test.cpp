#include "rl/agent.h"
#include "tests/cli/command.h"
#include "tests/cli/self_contained_agents.h"
#include "tests/rl/run_contents.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

const std::string kCollect = "collect --task balls --policy random --preset smoke --action-repeat 10 --episodes 3 ";
const std::string kTrain = "train --task balls --preset smoke --device cpu --action_repeat 10 --train_ratio 4 ";

}  // namespace

TEST_SUITE("cli") {
  TEST_CASE("collect records distinct episodes with their objects, the same on any number of threads") {
    const TemporaryFolder folder;
    CHECK(run_command(folder, kCollect + "--threads 1 --out one/episodes --json").json()["returns"].size() == 3);
    CHECK(run_command(folder, kCollect + "--threads 3 --out three/episodes").status == 0);
    const auto episodes = read_episodes({folder / "one"});
    CHECK((episodes == read_episodes({folder / "three"})));
    const NamedArrays& episode = episodes.at("00000002-21.npz");
    CHECK(episode.at("image").shape() == Shape{21, 16, 16, 3});
    CHECK(episode.at("object_mask").shape() == Shape{21, 16, 16});
    CHECK(episode.at("object_pixels").shape() == Shape{21, 3, 2});
    CHECK(episode.at("object_position").shape() == Shape{21, 3, 3});
    CHECK(episode.at("object_contact").shape() == Shape{21, 3});
    CHECK((episode.at("image") != episodes.at("00000001-21.npz").at("image")));
  }

  TEST_CASE("collect takes a task's own settings, and passes them on to train") {
    const TemporaryFolder folder;
    write_atomically(folder / "robot.xml", R"(<mujoco><worldbody><body><joint name="hinge"/><geom size=".1"/></body>
        </worldbody><sensor><jointvel name="spin" joint="hinge"/></sensor><actuator><motor joint="hinge"/></actuator>
        </mujoco>)");
    const Outcome outcome = run_command(
        folder, "collect --task robot.xml --model.reward spin --time_limit 8 --policy random --episodes 1 --out data");
    CHECK(outcome.out.find("robot.xml --model.reward spin --time_limit 8 ") != std::string::npos);
    CHECK(fs::exists(folder / "data" / "00000000-5.npz"));
  }

  TEST_CASE("an agent learns offline, is resumed online, and then records episodes") {
    const TemporaryFolder folder;
    REQUIRE(run_command(folder, kCollect + "--out data").status == 0);
    const std::string train = kTrain + "--agent dreamer2024 --data data --offline.updates 4 --json ";
    REQUIRE(run_command(folder, train + "--steps 600 --out whole").json()["offline_updates"] == 4);
    CHECK(run_command(folder, train + "--steps 0 --time-limit 0 --out pieces").json()["finished"] == false);
    fs::rename(folder / "data", folder / "moved");
    CHECK(run_command(folder, "resume pieces --data moved --json").json()["offline_updates"] == 4);
    CHECK(read_file(folder / "pieces" / "report.html").find("Offline loss: image") != std::string::npos);
    CHECK(run_command(folder, "resume pieces --steps 600 --json").json()["finished"] == true);
    check_equal_runs({folder / "whole"}, {folder / "pieces"});
    CHECK(run_command(folder, "resume pieces --offline.updates 9").status == 2);

    CHECK(run_command(folder, "collect --policy whole --episodes 2 --out played --json").json()["task"] == "balls");
    CHECK(read_npz(folder / "played" / "00000001-21.npz").at("object_mask").shape() == Shape{21, 16, 16});
  }

  TEST_CASE("noise replaces a falling share of a policy's actions") {
    const TemporaryFolder folder;
    run_command(folder, kQuickTraining + "--agent dreamer --steps 40 --prefill 1000 --json --out run").json();
    run_command(folder, "collect --policy run --episodes 4 --noise 1 --action_repeat 1 --json --out noisy/episodes")
        .json();
    // An untrained policy never reaches the limits, and half of all random actions lie there.
    double share = 1;
    for (const auto& [name, episode] : read_episodes({folder / "noisy"})) {
      const std::span<const float> actions = episode.at("action").as<float>();
      const auto at_limits = std::ranges::count_if(actions, [](float action) { return std::abs(action) == 1; });
      CHECK(std::abs(static_cast<double>(at_limits) / 1000 - share / 2) < 0.12);  // Three standard errors.
      share -= 0.25;
    }
    check_refusal(folder, kCollect + "--noise 0.5 --out refused", "trained run");
  }

  TEST_CASE("every agent learns from recorded episodes") {
    const TemporaryFolder folder;
    REQUIRE(run_command(folder, kCollect + "--frame_size 64 --out data").status == 0);
    for (const std::string& agent : self_contained_agents()) {
      CAPTURE(agent);
      const std::string train = kTrain + "--data data --frame_size 64 --offline.updates 2 --steps 0 --json --agent ";
      CHECK(run_command(folder, train + agent + " --out " + agent).json()["finished"] == true);
      CHECK(read_metrics(folder / agent / "metrics.jsonl").at("offline/not_finite").values == std::vector{0.0});
    }
  }

  TEST_CASE("unsuitable data and bad collections are refused before anything is created") {
    const TemporaryFolder folder;
    REQUIRE(run_command(folder, kCollect + "--out data").status == 0);
    fs::create_directory(folder / "empty");
    const auto before = file_contents(folder.path());
    const std::vector<std::pair<std::string, std::string>> refusals{
        {kTrain + "--out run --data data --frame_size 32", "00000000-21.npz has frames of 16 x 16"},
        {kTrain + "--out run --data data --task lift", "00000000-21.npz has actions of size 1"},
        {kTrain + "--out run --data data --agent dreamer2024 --length 63", "at most 63 consecutive rows"},
        {kTrain + "--out run --data empty", "empty holds no episodes"},
        {kTrain + "--out run --offline.updates 5", "--data"},
        {kTrain + "--out run --steps 0", "steps cannot be 0"},
        {kTrain + "--out data/run --data data", "lies within --data"},
        {kCollect + "--out new --steps 5", "collect does not take --steps"},
        {kCollect + "--out data", "already holds episodes"},
        {kCollect + "--out new --policy demonstrator", "balls has no policy"},
        {kCollect + "--out new --policy radnom", "--policy cannot be"},
        {kCollect + "--out new --policy empty", "holds no run"},
        {"collect --policy random --out new", "--task"}};
    for (const auto& refusal : refusals) {
      const Outcome outcome = run_command(folder, refusal.first);
      INFO(refusal.first, ": ", outcome.err);
      CHECK(outcome.status == 2);
      CHECK(outcome.err.find(refusal.second) != std::string::npos);
    }
    CHECK((file_contents(folder.path()) == before));
  }
}

}  // namespace bricks
