#include "rl/agents/dlpwm.h"

#include "tests/rl/agents/making.h"
#include "tests/wm/sequences.h"

namespace bricks {
namespace {

const Spaces kSpaces{8, 3};
constexpr int64_t kLength = 4, kSequences = 2;

std::unique_ptr<Agent> tiny_dlpwm(const SettingTexts& given = {}) {
  return make_agent("dlpwm", Preset::smoke, given, kSpaces);
}

Batch tiny_batch() { return random_batch(kLength, kSequences, kSpaces.frame_size, kSpaces.actions, 1); }

Compiled compile_update(Agent& agent, Phase phase, const Batch& batch = tiny_batch()) {
  return compile_training_step(agent, RandomKey(0),
                               {.examples = {}, .batch = [&](const NamedTensors&) { return batch; }, .phase = phase});
}

NamedArrays variables_of(const Agent& agent) {
  NamedArrays arrays;
  for (const auto& [path, variable] : agent.variables()) arrays[path] = variable.read();
  return arrays;
}

// Acts on the frames [T, N, ...] in turn, with an episode starting at row 0 and at `restart`. Gives every row's state.
std::vector<NamedArrays> act_on(const Agent& agent, const Tensor& frames, int64_t restart = 0) {
  NamedArrays arguments = agent.initial_state(kSequences);
  arguments["image"] = select(frames, 0, 0).array();
  arguments["is_first"] = Array(DType::f32, {kSequences});
  const Compiled step = compile(
      [&](const NamedTensors& given) {
        return agent.act(given, {given.at("image")}, given.at("is_first"), RandomKey(0), Mode::evaluate).state;
      },
      arguments);
  std::vector<NamedArrays> states;
  for (int64_t row = 0; row < frames.extent(0); ++row) {
    arguments["image"] = select(frames, 0, row).array();
    arguments["is_first"] = full({kSequences}, row == 0 || row == restart).array();
    states.push_back(step(arguments));
    add_all(arguments, states.back());
  }
  return states;
}

}  // namespace

TEST_SUITE("rl") {
  TEST_CASE("dlpwm learns a batch, moves all its weights and repeats exactly") {
    for (const SettingTexts& given :
         {SettingTexts{}, {{"aggregator.kind", "graph"}, {"policy.input", "ema+delta"}, {"policy.tokens", "h+z"}}}) {
      const auto agent = tiny_dlpwm(given);
      const NamedArrays before = variables_of(*agent);
      CHECK(before.at("slow_critic/aggregator/embed/weight") == before.at("critic/aggregator/embed/weight"));
      CHECK(before.at("actor/aggregator/embed/weight") != before.at("critic/aggregator/embed/weight"));
      const Compiled step = compile_update(*agent, Phase::online);
      const auto train = [&](int updates) {
        for (int update = 1; update < updates; ++update) step.run();
        return step();
      };
      const NamedArrays early = train(10), late = train(50), after = variables_of(*agent);
      CHECK(late.at("loss/reward").floats() < early.at("loss/reward").floats());
      CHECK(late.at("loss/static").floats() < early.at("loss/static").floats());
      for (const auto& entry : after) {
        CAPTURE(entry.first);
        CHECK((entry.second == before.at(entry.first)) == entry.first.ends_with("/skipped"));
      }
      for (const auto& [path, variable] : agent->variables()) variable.write(before.at(path));
      train(60);
      CHECK(variables_of(*agent) == after);
    }
  }

  TEST_CASE("the policy learns in imagination which action is rewarded") {
    const auto agent = tiny_dlpwm(
        {{"dynamics.width", "16"}, {"dynamics.dropout", "0"}, {"actor.rate", "3e-3"}, {"world_model.rate", "5e-3"}});
    Batch batch = random_batch(kLength, 16, kSpaces.frame_size, kSpaces.actions, 1);
    batch.image = cast(zeros(batch.image.shape()), DType::u8);
    batch.reward = select(batch.action, 2, 0) - select(batch.action, 2, 1);
    const Compiled step = compile_update(*agent, Phase::online, batch);
    for (int update = 0; update < 200; ++update) step.run();
    const Tensor actions(act_on(*agent, slice(batch.image, 1, 0, kSequences)).back().at("action"));
    CHECK(mean(select(actions, 1, 0)).item() > 0.7);
    CHECK(mean(select(actions, 1, 1)).item() < -0.7);
  }

  TEST_CASE("an offline update leaves the policy alone, and its warm-up the background") {
    const auto agent = tiny_dlpwm();
    const NamedArrays before = variables_of(*agent);
    const Compiled step = compile_update(*agent, Phase::offline);
    const auto moved = [&](const std::string& path) { return agent->variables().at(path).read() != before.at(path); };
    for (const bool warm : {false, true}) {
      step.run();
      step.run();
      CHECK(moved("world/decoder/glimpse/out/weight"));
      CHECK(moved("world/decoder/background/out/weight") == warm);
    }
    for (const auto& [path, values] : before) {
      if (path.find("actor/") != std::string::npos || path.find("critic/") != std::string::npos)
        CHECK_FALSE(moved(path));
    }
  }

  TEST_CASE("rows after a jump to another episode teach the world model nothing") {
    Settings settings(Preset::smoke);
    Store store(0);
    const ParticleModel model(store.root(), declare_dlpwm(settings).model, kSpaces.frame_size, kSpaces.actions);
    Batch batch = tiny_batch();
    batch.image = Tensor(cast(batch.image, DType::f32).array());
    batch.is_first = Tensor({0, 0, 0, 0, 0, 1, 0, 0}, {kLength, kSequences});
    const Tensors gradients =
        grad(total(model.observe({}, batch, integer(100), RandomKey(0)).losses), {batch.image, batch.reward});
    CHECK(matches(sum(flatten(abs(gradients[0]), 2), 2) > 0.f, {1, 1, 1, 1, 1, 0, 1, 0}));
    CHECK(matches(abs(gradients[1]) > 0.f, {0, 0, 1, 1, 1, 0, 1, 0}));  // No action led to row 0.
  }

  TEST_CASE("imagination is discounted by the continue head, and starts from no row after a jump") {
    const auto agent = tiny_dlpwm(
        {{"heads.continue", "true"}, {"discount", "0.8"}, {"imagination.horizon", "2"}, {"world_model.rate", "0"}});
    const Variable& weight = agent->variables().at("world/reward/continue/out/weight");
    weight.write(Array(DType::f32, weight.shape()));  // So every episode goes on with a chance of 1/2.
    Batch batch = tiny_batch();
    batch.is_first = Tensor({0, 0, 0, 0, 0, 1, 0, 0}, {kLength, kSequences});
    // Of the 6 starts in rows 1 to 3, 4 count. A new critic's loss is 2 ln(bins), at weights 0.4 and 0.4^2.
    CHECK(compile_update(*agent, Phase::online, batch)().at("loss/critic").floats()[0] ==
          doctest::Approx(4. / 6 * 2 * std::log(65) * (0.4 + 0.16) / 2));
  }

  TEST_CASE("acting follows the particles that a whole clip gives, and forgets them when an episode starts") {
    const auto agent = tiny_dlpwm({{"policy.input", "ema+delta"}, {"policy.tokens", "h+z"}});
    const Batch batch = tiny_batch();
    const std::vector<NamedArrays> states = act_on(*agent, concat({batch.image, batch.image}, 0), kLength);
    const Tensor positions = agent->predict(batch, kLength, RandomKey(0)).at("particles/position");
    for (int64_t row = 0; row < kLength; ++row) {
      const Particles z = Particles::unpack(select(Tensor(states[row].at("latents")), 1, -1));
      CHECK(relative_error(z.position.floats(), select(positions, 0, row).floats()) < 1e-4);
      CHECK(states[kLength + row].at("input") == states[row].at("input"));
    }
  }

  TEST_CASE("re-anchoring agrees with following until the first frame has left the window") {
    const Tensor frames = tiny_batch().image;
    const auto followed = act_on(*tiny_dlpwm(), frames),
               anchored = act_on(*tiny_dlpwm({{"policy.reanchor", "true"}}), frames);
    for (int64_t row = 0; row < kLength; ++row) {
      CHECK((relative_error(anchored[row].at("action").floats(), followed[row].at("action").floats()) < 1e-4) ==
            (row < 3));
    }
  }

  TEST_CASE("a prediction sees only its context, follows the actions and names its particles") {
    const auto agent = tiny_dlpwm();
    const auto predict = [&](const Batch& batch) {
      return compile([&](const NamedTensors&) { return agent->predict(batch, 2, RandomKey(0)); })();
    };
    Batch batch = tiny_batch();
    const NamedArrays pictures = predict(batch);
    CHECK(pictures.at("prediction").shape() == batch.image.shape());
    CHECK(pictures.at("particles/masks").shape() == Shape{kLength, kSequences, 3, 8, 8});
    CHECK(pictures.at("particles/transparency").shape() == Shape{kLength, kSequences, 3});
    batch.image = concat({slice(batch.image, 0, 0, 2), slice(batch.image, 0, 0, 2)}, 0);
    CHECK(predict(batch) == pictures);
    batch.action = concat({slice(batch.action, 0, 0, 3), ones({1, kSequences, kSpaces.actions})}, 0);
    const Tensor change =
        abs(Tensor(predict(batch).at("particles/position")) - Tensor(pictures.at("particles/position")));
    CHECK(matches(sum(flatten(change, 1), 1) > 0.f, {0, 0, 0, 1}));
  }

  TEST_CASE("dlpwm refuses sizes that do not fit together") {
    const auto refusal = [](const SettingTexts& given) {
      return input_error_of([&] { compile_update(*tiny_dlpwm(given), Phase::offline); });
    };
    CHECK(refusal({{"proposals.patch", "3"}}).starts_with("proposals.patch 3 does not divide frame_size 8"));
    CHECK(refusal({{"particles.count", "5"}}).starts_with("proposals.count 4 must lie between particles.count 5"));
    CHECK(refusal({{"dynamics.heads", "3"}}).starts_with("dynamics.heads 3"));
    CHECK(refusal({{"glimpse.decoder", "2,2,2,2"}}).starts_with("glimpse.decoder has too many entries"));
    CHECK(refusal({{"background.encoder", "3"}}).starts_with("networks.groups 2 does not divide the 3"));
    CHECK(refusal({{"loss.static_frames", "4"}}).starts_with("length 4 leaves the dynamics nothing"));
  }
}

}  // namespace bricks
