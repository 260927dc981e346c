#include "tests/rl/agents/making.h"
#include "tests/wm/sequences.h"

namespace bricks {

TEST_SUITE("rl") {
  TEST_CASE("a prompted actor climbs the imagined return and nothing else") {
    const auto agent =
        make_agent("genrl", Preset::smoke, {{"stage", "2"}, {"discount", "1"}}, {.frame_size = 8, .actions = 3});
    // A new critic is silent, and so would be its share of the gradient as a baseline.
    const Variable& critic = agent->variables().at("critic/out/weight");
    critic.write((0.1f * noise(critic.shape(), 1)).array());
    const Batch batch = random_batch(8, 2, 8, 3, 1);

    const NamedArrays gradients = compile([&](const NamedTensors&) {
      const Tensor weight = agent->variables().at("actor/mean/weight").value();
      const Update update = agent->update(batch, RandomKey(0));
      const Tensor scale = stop_gradient(update.metrics.at("stat/return_scale"));
      return NamedTensors{{"taken", update.traces.at("grad/actor/mean/weight")},
                          {"expected", gradient_of(-mean(update.traces.at("trace/imag_return")) / scale, weight)}};
    })();
    CHECK(largest_magnitude(Tensor(gradients.at("expected"))) > 0);
    CHECK(matches(Tensor(gradients.at("taken")), Tensor(gradients.at("expected"))));
  }
}

}  // namespace bricks
