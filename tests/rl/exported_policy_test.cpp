#include "rl/exported_policy.h"

#include <cmath>
#include <thread>

#include "rl/evaluation.h"
#include "tensor/io/files.h"
#include "tests/support.h"

namespace bricks {
namespace {

struct Moment {
  TimeStep seen;
  std::vector<float> answer;
};

// Shows noise, and notes what it showed and how it was answered.
class Witness final : public Environment {
 public:
  Witness(const EnvironmentSpec& spec, std::vector<Moment>& moments) : spec_(spec), moments_(moments) {}

  EnvironmentSpec spec() const override { return spec_; }
  TimeStep reset() override { return show(); }
  TimeStep step(std::span<const float> action) override {
    moments_.back().answer.assign(action.begin(), action.end());
    return show();
  }

 private:
  TimeStep show() {
    TimeStep seen{.frame = Array(DType::u8, {spec_.frame_size, spec_.frame_size, 3}),
                  .state = Array(DType::f32, {spec_.state_size}),
                  .is_first = moments_.empty()};
    for (uint8_t& value : seen.frame.as<uint8_t>()) value = random_.bits();
    for (float& value : seen.state.as<float>()) value = static_cast<float>(random_.normal());
    return moments_.emplace_back(Moment{seen, {}}).seen;
  }

  EnvironmentSpec spec_;
  std::vector<Moment>& moments_;
  RandomStream random_;
};

// An agent, and one episode as the trainer's own evaluation plays it.
struct Evaluated {
  explicit Evaluated(SettingTexts given, bool discrete = false) : config(with_defaults(std::move(given))) {
    spec = config.environment_factory(0)->spec();
    spec.action_size = 3;
    spec.episode_length = 12;
    spec.discrete = discrete;
    config.environment_factory = [this](uint64_t) { return std::make_unique<Witness>(spec, moments); };
    agent = config.make_agent(spec);
    // Some layers start silent, and would hide what is wrong behind them.
    RandomStream random;
    for (const auto& [key, variable] : agent->variables()) {
      Array values = variable.read();
      if (values.dtype() != DType::f32) continue;
      for (float& value : values.as<float>()) value += static_cast<float>(random.uniform(-0.5, 0.5));
      variable.write(values);
    }
    Evaluator(config, *agent).run(1);
    moments.pop_back();  // The last is not answered.
  }

  static SettingTexts with_defaults(SettingTexts given) {
    given.insert({{"preset", "smoke"}, {"task", "cartpole_balance"}, {"seed", "5"}, {"threads", "1"}});
    return given;
  }

  Safetensors exported() const { return export_policy(*agent, spec, config.seed); }

  RunConfig config;
  EnvironmentSpec spec;
  std::unique_ptr<Agent> agent;
  std::vector<Moment> moments;
};

Sight sight_of(const Moment& moment) { return {moment.seen.frame.as<uint8_t>(), moment.seen.state.as<float>()}; }

void check_episode(ExportedPolicy& policy, const std::vector<Moment>& moments) {
  REQUIRE(moments.size() == 12);
  for (const Moment& moment : moments) {
    const std::vector<float> action = policy.act(sight_of(moment));
    REQUIRE(action.size() == 3);
    for (size_t index = 0; index < 3; ++index) CHECK(std::abs(action[index] - moment.answer[index]) < 1e-4);
  }
}

void check_export(const SettingTexts& given, bool discrete = false) {
  const Evaluated run(given, discrete);
  CHECK(std::ranges::count(run.moments, run.moments[0].answer, &Moment::answer) < 12);
  const Safetensors content = run.exported();
  for (const auto& entry : content.arrays) {
    for (const char* unread : {"optimizer/", "critic", "decoder"}) {
      CHECK_MESSAGE(entry.first.find(unread) == std::string::npos, entry.first);
    }
  }

  ExportedPolicy policy(content, 1);
  CHECK(policy.spec().discrete == discrete);
  CHECK(policy.spec().frame_size == (has_frames(run.config.observed) ? run.spec.frame_size : 0));
  CHECK(policy.spec().state_size == (has_state(run.config.observed) ? 5 : 0));
  check_episode(policy, run.moments);
  policy.reset();
  check_episode(policy, run.moments);
}

TEST_SUITE("exported policies") {
  TEST_CASE("every agent's exported policy answers as its evaluation did") {
    for (const AgentKind& kind : agent_kinds()) {
      SUBCASE(kind.name.c_str()) { check_export({{"agent", kind.name}}); }
    }
  }

  TEST_CASE("an exported policy takes a state, or both senses, and makes choices") {
    check_export({{"agent", "tdmpc2"}, {"observation", "state"}});
    check_export({{"agent", "dreamer2024"}, {"observation", "both"}});
    check_export({{"agent", "dreamer"}, {"observation", "state"}}, /*discrete=*/true);
  }

  TEST_CASE("a prompted policy exports with its adapter") {
    check_export({{"agent", "modular"}, {"from", "unread"}, {"adapter", "literal"}, {"adapter.actions", "6"}});
  }

  TEST_CASE("copies of a policy play their own episodes, in turns or on threads") {
    const Evaluated run({{"agent", "dreamer"}, {"observation", "state"}});
    ExportedPolicy policy(run.exported(), 1), copy = policy;
    for (const Moment& moment : run.moments) {
      copy.act(sight_of(run.moments[0]));
      CHECK(policy.act(sight_of(moment))[0] == doctest::Approx(moment.answer[0]).epsilon(1e-4));
    }
    policy.reset();
    copy.reset();
    const std::jthread other([&] { check_episode(copy, run.moments); });
    check_episode(policy, run.moments);
  }

  TEST_CASE("policy files of an earlier release give the actions that they gave") {
    const std::map<std::string, std::vector<float>> actions{{"bricks-wm", {-0.747831, -0.834418, 0.483228, 0.249157}},
                                                            {"tdmpc2", {0.076761, 0.675533, 0.016532, 0.100287}}};
    for (const auto& [agent, expected] : actions) {
      ExportedPolicy policy(test_data("policies") / (agent + ".safetensors"));
      std::vector<uint8_t> frame(element_count({policy.spec().frame_size, policy.spec().frame_size, 3}));
      std::vector<float> state(policy.spec().state_size);
      for (size_t step = 0; step < expected.size(); ++step) {
        for (size_t index = 0; index < frame.size(); ++index) frame[index] = index * index / (step + 1) % 256;
        for (size_t index = 0; index < state.size(); ++index) state[index] = static_cast<float>((index + step) % 5) - 2;
        CHECK(std::abs(policy.act({frame, state})[0] - expected[step]) < 1e-4);
      }
    }
  }

  TEST_CASE("a wrong sight is refused and leaves no trace") {
    const Evaluated run({{"agent", "dreamer"}, {"observation", "both"}});
    ExportedPolicy policy(run.exported(), 1);
    const Sight good = sight_of(run.moments[0]);
    const std::vector<float> broken{0, 0, NAN, 0, 0};
    CHECK(input_error_of([&] { policy.act({.state = good.state}); }) ==
          "the policy needs 768 numbers as its image [16, 16, 3], and was given 0");
    CHECK(input_error_of([&] { policy.act({good.frame, good.state.first(4)}); }).ends_with("[5], and was given 4"));
    CHECK(input_error_of([&] { policy.act({good.frame, broken}); }) == "the state holds a NaN or an infinity");
    check_episode(policy, run.moments);
  }

  TEST_CASE("a damaged or foreign policy file is refused by name") {
    const TemporaryFolder here;
    const Evaluated run({{"agent", "dreamer"}, {"observation", "state"}});
    const auto saved = [&](const std::function<void(Safetensors&)>& change) {
      Safetensors content = run.exported();
      change(content);
      write_safetensors(here / "file", content.arrays, content.metadata);
      return read_file(here / "file");
    };
    const std::string good = saved([](Safetensors&) {});
    ExportedPolicy policy(here / "file");
    check_episode(policy, run.moments);

    const auto replaced = [&](const std::string& old, const std::string& with) {
      return std::string(good).replace(good.find(old), old.size(), with);
    };
    std::string flipped = good;
    flipped[good.size() - 100] ^= 1;
    const std::vector<std::pair<std::string, std::string>> files{
        {flipped, "damaged"},
        {replaced("tanh", "sqrt"), "damaged"},
        {replaced(R"("seed":"5")", R"("seed":"6")"), "damaged"},
        {saved([](Safetensors& content) { content.arrays.erase(content.arrays.begin()); }), "damaged"},
        {saved([](Safetensors& content) { content.metadata["policy_format"] = "2"; }), "format 2"},
        {saved([](Safetensors& content) { content.metadata.clear(); }), "holds something else"},
        {good.substr(0, good.size() - 1), "as safetensors"},
        {"", "as safetensors"}};
    for (const auto& [bytes, cause] : files) {
      write_atomically(here / "file", bytes);
      const std::string message = input_error_of([&] { ExportedPolicy(here / "file").reset(); });
      INFO(message);
      CHECK(message.find(here / "file") != std::string::npos);
      CHECK(message.find(cause) != std::string::npos);
    }
  }
}

}  // namespace
}  // namespace bricks
