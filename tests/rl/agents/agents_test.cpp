#include "tests/rl/agents/making.h"
#include "tests/wm/sequences.h"
#include "wm/world_model.h"

namespace bricks {
namespace {

const Spaces kFullSpaces{64, 6}, kSpaces{8, 3};
constexpr int64_t kLength = 4, kSequences = 2;
constexpr std::array kImaginingAgents{"bricks-wm", "dreamer", "dreamer2024"};

int64_t count_under(const Agent& agent, const std::string& prefix) {
  int64_t count = 0;
  for (const auto& [path, variable] : agent.variables()) {
    if (path.starts_with(prefix)) count += element_count(variable.shape());
  }
  return count;
}

std::unique_ptr<Agent> tiny_agent(const std::string& name, const SettingTexts& given = {}) {
  return make_agent(name, Preset::smoke, given, kSpaces);
}

Batch batch_for(const Agent& agent) {
  const ReplayLayout layout = agent.replay_layout();
  Batch batch = random_batch(kLength + layout.context_rows, kSequences, kSpaces.frame_size, kSpaces.actions, 1);
  for (const auto& [name, field] : layout.stored) {
    batch.stored[name] = Tensor(Array(field.dtype, {batch.length(), kSequences, field.shape[0]}));
  }
  return batch;
}

Compiled training_step(Agent& agent) {
  const Batch batch = batch_for(agent);
  return compile_training_step(agent, RandomKey(0),
                               {.examples = {}, .batch = [&](const NamedTensors&) { return batch; }});
}

// The metrics of the last of several updates on one batch.
std::map<std::string, float> train(const Compiled& step, int updates) {
  for (int update = 0; update < updates; ++update) step.run();
  std::map<std::string, float> metrics;
  for (const auto& [name, value] : step.results()) metrics[name] = value.floats()[0];
  return metrics;
}

NamedArrays snapshot(const Agent& agent) {
  NamedArrays arrays;
  for (const auto& [path, variable] : agent.variables()) arrays[path] = variable.read();
  return arrays;
}

NamedTensors initial_state(const Agent& agent) {
  NamedTensors state;
  for (const auto& [name, array] : agent.initial_state(kSequences)) state[name] = Tensor(array);
  return state;
}

}  // namespace

TEST_SUITE("rl") {
  TEST_CASE("dreamer has the parameters of dreamerv3-torch") {
    const auto agent = make_agent("dreamer", Preset::full, {}, kFullSpaces);
    CHECK(count_under(*agent, "world/") == 15'687'811);
    CHECK(count_under(*agent, "actor/") == 1'056'780);
    CHECK(count_under(*agent, "critic/") == 1'181'439);
    CHECK(agent->parameter_count() == 17'926'030);
  }

  TEST_CASE("bricks-wm has the parameters that its layers add up to") {
    const auto agent = make_agent("bricks-wm", Preset::full, {}, kFullSpaces);
    CHECK(count_under(*agent, "world/encoder/") == 694'720);
    CHECK(count_under(*agent, "world/slots/") == 79'296);
    CHECK(count_under(*agent, "world/agent/") == 33'280 + 3'943'936 + 6'986'180);  // From the slot, RSSM, decoder.
    CHECK(count_under(*agent, "world/interface/") == 1'057'800);
    CHECK(count_under(*agent, "world/background/") == 33'280 + 3'942'912 + 6'985'667);
    CHECK(agent->parameter_count() == 27'562'511 + 1'843'212 + 1'967'871);
    CHECK(agent->variables().contains("world/background/core/gru/weight"));
  }

  TEST_CASE("dreamer2024 has the parameters of the official size12m") {
    CHECK(make_agent("dreamer2024", Preset::full, {}, kFullSpaces)->parameter_count() == 10'494'158);
  }

  TEST_CASE("tdmpc2 has the parameters of the official model") {
    const auto agent = make_agent("tdmpc2", Preset::full, {}, kFullSpaces);
    CHECK(count_under(*agent, "world/encoder/") == 58'272);
    CHECK(count_under(*agent, "world/value/") == 2'911'225);
    CHECK(agent->parameter_count() == 4'879'370);
    CHECK(snapshot(*agent).at("slow_value/dense0/weight") == snapshot(*agent).at("world/value/dense0/weight"));
  }

  TEST_CASE("tdmpc2 forgets its plan and its frames where an episode starts") {
    const auto agent = make_agent("tdmpc2", Preset::smoke, {}, kFullSpaces);
    const Tensor frame = select(random_batch(1, kSequences, 64, 6, 1).image, 0, 0);
    const auto decide = [&](const NamedTensors& state) {
      return agent->act(state, {frame}, Tensor({1, 0}, {2}), RandomKey(1), Mode::evaluate);
    };
    const Decision blank = decide(initial_state(*agent));
    const Decision used = decide(transformed(initial_state(*agent), [](const Tensor& part) { return part + 1.f; }));
    for (const char* part : {"plan", "frames"}) {
      for (const int environment : {0, 1}) {
        CHECK(matches(select(blank.state.at(part), 0, environment), select(used.state.at(part), 0, environment)) ==
              (environment == 0));
      }
    }
  }

  TEST_CASE("unknown agents and settings that do not fit together are refused") {
    CHECK(input_error_of([] { find_agent("dremer"); }) == R"(unknown agent "dremer"; did you mean "dreamer"?)");
    CHECK(input_error_of([] { tiny_agent("dreamer2024", {{"rssm.deter", "100"}}); }).starts_with("rssm.deter (100)"));
    CHECK(input_error_of([] { tiny_agent("dreamer", {{"actor.min_std", "2"}}); }).starts_with("actor.min_std 2"));
    CHECK(input_error_of([] { make_agent("bricks-wm", Preset::small, {}, {20, 6}); }).starts_with("frame_size 20"));
  }

  TEST_CASE("every agent that imagines learns a batch, moves all its weights and repeats exactly") {
    for (const std::string name : kImaginingAgents) {
      CAPTURE(name);
      const SettingTexts given{{"loss.free_nats", "0"}};
      const auto agent = tiny_agent(name, given), twin = tiny_agent(name, given);
      const NamedArrays before = snapshot(*agent);
      CHECK(before.at("slow_critic/dense0/weight") == before.at("critic/dense0/weight"));

      const Compiled step = training_step(*agent);
      const auto first = train(step, 1), last = train(step, 19);
      CHECK(first.at("loss/reward") == doctest::Approx(std::log(65)));
      CHECK(last.at("loss/reward") < first.at("loss/reward"));
      CHECK(last.at("loss/image") < first.at("loss/image"));
      CHECK(agent->updates().read().floats()[0] == 20);
      for (const auto& entry : snapshot(*agent)) {
        CAPTURE(entry.first);
        CHECK((entry.second == before.at(entry.first)) == entry.first.ends_with("/skipped"));
      }
      train(training_step(*twin), 20);
      CHECK(snapshot(*twin) == snapshot(*agent));
    }
  }

  TEST_CASE("the return trains the actor when the entropy does not") {
    for (const std::string name : kImaginingAgents) {
      CAPTURE(name);
      const auto agent = tiny_agent(name, {{"actor.entropy", "0"}});
      const Array before = agent->variables().at("actor/mean/weight").read();
      train(training_step(*agent), 4);
      CHECK(agent->variables().at("actor/mean/weight").read() != before);
    }
  }

  TEST_CASE("warmup.images_only holds back the heads, the actor and the critic") {
    const auto agent = tiny_agent("bricks-wm", {{"warmup.images_only", "true"}, {"warmup.updates", "2"}});
    const NamedArrays before = snapshot(*agent);
    const Compiled step = training_step(*agent);
    for (const bool warm : {false, true}) {
      train(step, 2);
      for (const char* path : {"world/reward/out/weight", "actor/std/weight", "critic/out/weight"}) {
        CHECK((agent->variables().at(path).read() != before.at(path)) == warm);
      }
    }
  }

  TEST_CASE("without a decoder, dreamer2024 lowers the redundancy loss and draws nothing") {
    const auto agent = tiny_agent("dreamer2024", {{"decoder.enabled", "false"}});
    CHECK(count_under(*agent, "world/decoder/") == 0);
    const Compiled step = training_step(*agent);
    const float first = train(step, 1).at("loss/redundancy");
    CHECK(train(step, 20).at("loss/redundancy") < first);
    CHECK(agent->predict(batch_for(*agent), 2, RandomKey(0)).empty());
  }

  TEST_CASE("acting frame by frame reaches the states that training infers") {
    const RandomKey key = RandomKey::fixed(0.5f);
    for (const char* name : {"dreamer", "dreamer2024"}) {
      CAPTURE(std::string(name));
      const auto agent = tiny_agent(name);
      const int64_t context = agent->replay_layout().context_rows;
      Batch batch = batch_for(*agent);
      NamedTensors state = initial_state(*agent);
      Tensors actions, deters;
      Decision first;
      for (int64_t row = 0; row < batch.length(); ++row) {
        actions.push_back(state.at("action"));
        const Decision decision =
            agent->act(state, {select(batch.image, 0, row)}, full({kSequences}, row == 0), key, Mode::explore);
        state = transformed(decision.state, [](const Tensor& part) { return Tensor(part.array()); });
        if (row == 0) first = decision;
        if (row >= context) deters.push_back(state.at("deter"));
      }
      batch.action = stack(actions);
      for (auto& [field, rows] : batch.stored) {
        rows = Tensor(stack(Tensors(batch.length(), first.stored.at(field))).array());
      }

      const Compiled step = compile([&](const NamedTensors&) { return agent->update(batch, key).traces; });
      // A stored h has been rounded to bfloat16.
      CHECK(relative_error(step().at("trace/deter").floats(), stack(deters).floats()) < (context > 0 ? 4e-3 : 1e-5));
    }
  }

  TEST_CASE("bricks-wm gives bounded actions, a mask and four pictures") {
    const auto agent = tiny_agent("bricks-wm");
    const Batch batch = batch_for(*agent);
    const auto decide = [&](Mode mode) {
      return agent->act(initial_state(*agent), {select(batch.image, 0, 0)}, ones({kSequences}), RandomKey(1), mode);
    };
    CHECK(largest_magnitude(decide(Mode::explore).action) <= 1);
    CHECK(decide(Mode::explore).action.array() != decide(Mode::evaluate).action.array());
    CHECK(decide(Mode::evaluate).mask.array().shape() == Shape{kSequences, 8, 8});

    const NamedTensors pictures = agent->predict(batch, 2, RandomKey(0));
    for (const char* name : {"prediction", "mask", "agent", "background"}) {
      CHECK(pictures.at(name).shape() == batch.image.shape());
      CHECK(largest_magnitude(pictures.at(name) - 0.5f) <= 0.5f);
    }
  }
}

}  // namespace bricks
