#include <sys/stat.h>

#include "rl/exported_policy.h"
#include "rl/run_config.h"
#include "tests/cli/command.h"

namespace bricks {
namespace {

TEST_SUITE("export") {
  TEST_CASE("an exported policy earns what eval reports, without its run") {
    const TemporaryFolder here;
    run_command(here, kQuickTraining + "--agent dreamer --seed 3 --out run --json").json();
    const double reported = run_command(here, "eval run --episodes 1 --device cpu --json").json()["mean_return"];
    const nlohmann::json reply = run_command(here, "export run --policy policy --json").json();
    CHECK(reply["frame_size"] == 16);
    CHECK(reply["state_size"] == 0);
    CHECK(reply["action_repeat"] == 20);

    const std::string first = read_file(here / "policy");
    run_command(here, "export run --policy policy --json").json();
    CHECK(read_file(here / "policy") == first);
    check_refusal(here, "export run --policy run/checkpoint.safetensors", "is not a policy file");
    REQUIRE(mkfifo((here / "pipe").c_str(), 0600) == 0);  // Looking into it would wait for ever.
    check_refusal(here, "export run --policy pipe", "is not a policy file");
    check_refusal(here, "export run --policy absent/policy", "Cannot write");
    check_refusal(here, "export run --policy one --background other", "excludes");
    check_refusal(here, "export run", "needs --policy FILE or --background FILE");

    const RunConfig config(read_settings(here / "run/config.json"));
    std::filesystem::remove_all(here / "run");
    const auto environments = config.make_environments(1, Draws(3, Stream::evaluation, 0));
    ExportedPolicy policy(here / "policy");
    double earned = 0;
    for (TimeStep step = environments[0]->reset(); !step.is_last; earned += step.reward) {
      step = environments[0]->step(policy.act({.frame = step.frame.as<uint8_t>()}));
    }
    CHECK(earned == doctest::Approx(reported).epsilon(1e-6));
  }
}

}  // namespace
}  // namespace bricks
