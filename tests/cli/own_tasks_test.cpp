#include "tests/cli/command.h"

namespace bricks {
namespace {

const std::string kTrain = "train --agent dreamer --preset smoke --device cpu --threads 1 --eval.every 0 --json ";

std::string pendulum(int gear) {
  return R"(<mujoco><worldbody><body><joint name="hinge" axis="0 1 0"/><geom size=".1" pos="0 0 -.5"/></body></worldbody>
            <sensor><jointvel name="reward" joint="hinge"/></sensor><actuator><motor joint="hinge" gear=")" +
         std::to_string(gear) + R"("/></actuator></mujoco>)";
}

}  // namespace

TEST_SUITE("cli") {
  TEST_CASE("a run on a user's model resumes as if unbroken, but not once the model has changed") {
    const TemporaryFolder here;
    write_atomically(here / "robot.xml", pendulum(1));
    const std::string train = kTrain + "--task robot.xml --time_limit 70 --prefill 100 ";
    const auto whole = run_command(here, train + "--steps 400 --out whole").json();
    run_command(here, train + "--steps 200 --out split").json();
    CHECK(run_command(here, "resume split --steps 400 --json").json().at("returns") == whole.at("returns"));
    write_atomically(here / "robot.xml", pendulum(2));
    check_refusal(here, "resume split --steps 600", "has changed since");
  }
}

TEST_SUITE("gym" * doctest::skip()) {
  TEST_CASE("a run on a Gymnasium task that prints gives clean JSON, and resumes twice") {
    const TemporaryFolder here;
    const std::string task =
        "--task gym:gym_samples:Endless-v0 --time_limit 45 --gym.arguments sees='mixed',takes='discrete',fate='print' ";
    CHECK(run_command(here, kTrain + task + "--prefill 50 --steps 100 --out run").json().at("step") == 100);
    for (const int steps : {150, 200}) {
      CHECK(run_command(here, "resume run --json --steps " + std::to_string(steps)).json().at("step") == steps);
    }
  }
}

}  // namespace bricks
