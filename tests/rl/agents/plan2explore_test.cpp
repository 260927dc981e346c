#include "rl/agents/plan2explore.h"

#include <sys/wait.h>
#include <unistd.h>

#include "rl/agents/agents.h"
#include "tests/rl/agents/making.h"
#include "tests/wm/sequences.h"

namespace bricks {
namespace {

using doctest::Approx;

const Spaces kSpaces{8, 3};

// The actor's weights after some updates on one batch.
Array actor_after(const std::string& name, const Batch& batch, const SettingTexts& given = {}) {
  const auto agent = make_agent(name, Preset::smoke, given, kSpaces);
  const Compiled step = compile_training_step(*agent, RandomKey(0),
                                              {.examples = {}, .batch = [&](const NamedTensors&) { return batch; }});
  for (int update = 0; update < 4; ++update) step.run();
  return agent->variables().at("actor/mean/weight").read();
}

}  // namespace

TEST_SUITE("rl") {
  TEST_CASE("an ensemble's error, disagreement and scale agree with hand arithmetic") {
    Store store(0);
    const Ensemble ensemble(store.root(), {.members = 3, .units = 1, .scale_rate = 0.05, .style = {}}, 2, 2);
    const auto write = [&](const char* path, const std::vector<float>& values) {
      const Variable& variable = store.variables().at(path);
      variable.write(Array(values, variable.shape()));
    };
    write("hidden/weight", {1, 0, -1, 0, 1, 0});  // From the feature 2 and the action 1: 2, 1 and relu(-2).
    write("out/weight", {3, 1, 3, 5, 7, 7});      // So the members predict (6, 2), (3, 5) and (0, 0)...
    write("out/bias", {0, 0, 0, 0, 0, -1});       // ...and the last, (0, -1).
    const Tensor features({2}, {1, 1}), actions({1}, {1, 1});
    // About the mean (3, 2), the variances are (9 + 0 + 9) / 2 and (0 + 9 + 9) / 2.
    CHECK(ensemble.disagreement(features, actions).item() == Approx(9));
    const float distances = std::sqrt(18.f) + 6 + 3;  // From (3, -1): (3, 3), (0, 6) and (-3, 0).
    CHECK(ensemble.error(features, actions, Tensor({3, -1}, {1, 2})).item() == Approx(distances / 3));

    const NamedArrays example{{"x", Array(DType::f32, {2})}};
    const Compiled step = compile(
        [&](const NamedTensors& in) {
          return NamedTensors{{"y", ensemble.normalise(in.at("x"))}};
        },
        example);
    const auto first_of = [&](float a, float b) {
      return step({{"x", Array(std::vector{a, b}, {2})}}).at("y").floats()[0];
    };
    CHECK(first_of(1, 3) == Approx(0.5));
    CHECK(first_of(1, NAN) == Approx(0.5));
    CHECK(first_of(6, 38) == Approx(2));  // The scale moves a twentieth of the way from 2 to 22.
  }

  TEST_CASE("plan2explore's policy learns from disagreement, and the task's reward never reaches it") {
    const Batch batch = random_batch(4, 2, kSpaces.frame_size, kSpaces.actions, 1);
    Batch other = batch;
    other.reward = 5.f - 10.f * batch.reward;
    const SettingTexts given{{"actor.entropy", "0"}};
    const Array learnt = actor_after("plan2explore", batch, given);
    CHECK(actor_after("plan2explore", other, given) == learnt);
    CHECK(actor_after("plan2explore", batch, {{"actor.entropy", "0"}, {"ensemble.rate", "0"}}) != learnt);
    CHECK(actor_after("dreamer", other, given) != actor_after("dreamer", batch, given));
  }

  TEST_CASE("plan2explore pays for a step on arrival, at a mean of 1") {
    const auto agent = make_agent("plan2explore", Preset::smoke, {}, kSpaces);
    const Batch batch = random_batch(4, 2, kSpaces.frame_size, kSpaces.actions, 1);
    const Compiled step = compile([&](const NamedTensors&) { return agent->update(batch, RandomKey(0)).traces; });
    const Tensor rewards(step().at("trace/imag_reward"));
    CHECK(largest_magnitude(select(rewards, 0, 0)) == 0);
    CHECK(mean(slice(rewards, 0, 1, rewards.extent(0))).item() == Approx(1));
  }

  TEST_CASE("a program can register an agent under a new name") {
    CHECK_THROWS_WITH(register_agent({"dreamer", "", configure_dreamer}), doctest::Contains("named dreamer already"));
    const pid_t child = fork();  // Other tests hand every agent's name to the `bricks` program.
    if (child == 0) {
      register_agent({"mine", "", configure_tdmpc2});
      _exit(find_agent("mine").configure == configure_tdmpc2 && agent_kinds().front().name == "bricks-wm" ? 0 : 1);
    }
    int status = 1;
    waitpid(child, &status, 0);
    CHECK(status == 0);
  }
}

}  // namespace bricks
