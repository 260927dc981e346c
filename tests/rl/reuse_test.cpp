#include "rl/agents/bricks_wm.h"
#include "rl/analysis/clips.h"
#include "rl/analysis/interface_probe.h"
#include "rl/checkpoint.h"
#include "rl/transfer.h"
#include "tests/rl/agents/making.h"
#include "tests/wm/sequences.h"

namespace bricks {
namespace {

const Spaces kSpaces{8, 3};
constexpr int64_t kLength = 6, kSequences = 2, kContext = 2;

std::unique_ptr<Agent> tiny_agent(const SettingTexts& given = {}) {
  return make_agent(kBricksAgent, Preset::smoke, given, kSpaces);
}

std::unique_ptr<Agent> tiny_target(SettingTexts given = {}) {
  given["transfer.source"] = "source";
  return tiny_agent(given);
}

Batch test_batch() { return random_batch(kLength, kSequences, kSpaces.frame_size, kSpaces.actions, 1); }

Cost update_cost(Agent& agent) {
  const Batch batch = test_batch();
  return compile_training_step(agent, RandomKey(0),
                               {.examples = {}, .batch = [&](const NamedTensors&) { return batch; }})
      .cost();
}

InterfaceProbe probe_of(const Agent& agent, int64_t shift = 1) {
  const Batch batch = test_batch();
  return {bricks_model(agent),
          {{"image", batch.image.array()}, {"action", batch.action.array()}},
          kContext,
          shift,
          RandomKey(0)};
}

SettingTexts changed_defaults(const std::string& ablation) {
  Settings plain(Preset::full, {{"transfer.source", "source"}});
  Settings ablated(Preset::full, {{"transfer.source", "source"}, {"ablation", ablation}});
  find_agent(kBricksAgent).configure(plain);
  find_agent(kBricksAgent).configure(ablated);
  SettingTexts changes;
  for (size_t index = 0; index < plain.declared().size(); ++index) {
    const Setting& setting = ablated.declared()[index];
    if (setting.name != "ablation" && setting.value != plain.declared()[index].value)
      changes[setting.name] = to_string(setting.value);
  }
  return changes;
}

}  // namespace

TEST_SUITE("rl") {
  TEST_CASE("the adapter begins as the identity, with frames and in imagination") {
    // With one seed, the two have the same weights but for the adapter's.
    const auto plain = tiny_agent(), target = tiny_target();
    const auto background = [](const Agent& agent) {
      return open_loop(bricks_model(agent), test_batch(), kContext, RandomKey(0)).at("background/deter");
    };
    CHECK((background(*target).array() == background(*plain).array()));

    target->variables().at("world/adapter/out/weight").write(noise({64, 4}, 2).array());
    CHECK(!matches(select(background(*target), 0, 1), select(background(*plain), 0, 1)));
    const auto imagined = [](const Agent& agent) {
      const BricksModel& model = bricks_model(agent);
      return model.imagine(model.blank(1), ones({1, kSpaces.actions}), RandomKey(0)).at("background/deter");
    };
    CHECK(!matches(imagined(*target), imagined(*plain)));
  }

  TEST_CASE("frozen weights cost no gradient and no optimiser work") {
    const auto frozen = tiny_target({{"rssm.learned_initial", "false"}});
    const auto trained = tiny_target({{"rssm.learned_initial", "false"}, {"ablation", "rbg"}});
    // The core's two products are [16 + 4, 16] and [16 + 16, 48]. Each has a norm with a gain and a shift.
    const int64_t in_products = 20 * 16 + 32 * 48, in_norms = 2 * 16 + 2 * 48;
    const Cost frozen_cost = update_cost(*frozen), trained_cost = update_cost(*trained);
    CHECK(trained_cost.flops - frozen_cost.flops == 2 * kLength * kSequences * in_products);
    CHECK(trained_cost.kernels > frozen_cost.kernels);
    CHECK(bytes_of(trained->variables()) - bytes_of(frozen->variables()) == 2 * 4 * (in_products + in_norms));
    CHECK(update_cost(*tiny_target({{"ablation", "rbg"}, {"transfer.adapter_units", "1"}})).flops <
          update_cost(*tiny_agent()).flops);
  }

  TEST_CASE("the account of a transfer at full size has each weight once") {
    const auto agent = make_agent(kBricksAgent, Preset::full, {{"transfer.source", "source"}}, {64, 6});
    std::map<std::string, int64_t> counts;
    int64_t total = 0;
    for (const PartAccount& part : account_for_parts(*agent)) total += counts[part.name] = part.parameters;
    CHECK(counts["adapter"] == 4 * 64 + 64 + 64 * 4 + 4);
    CHECK(counts["background core"] == (1028 + 2) * 512 + (1024 + 2) * 1536 + 512);
    CHECK(counts["actor and critic"] == 1'843'212 + 1'967'871);
    CHECK(total == 31'373'594 + counts["adapter"]);
  }

  TEST_CASE("a transfer to a task that can terminate learns where, though its source did not") {
    const TemporaryFolder folder;
    const SettingTexts source{{"preset", "small"}, {"heads.continue", "false"}, {"heads.units", "24"}};
    write_background(folder / "source", {{}, kBricksAgent, "walker_walk", 0, source, {}});
    Settings target(Preset::small, transfer_settings(read_background(folder / "source"), {{"task", "robot.xml"}}));
    target.text("task", "", "");
    const auto agent = find_agent(kBricksAgent).configure(target)(kSpaces, 0);
    CHECK(agent->variables().at("world/continue/out/weight").shape() == Shape{24, 1});
  }

  TEST_CASE("an ablation changes defaults and nothing else") {
    CHECK(changed_defaults("rbg") == SettingTexts{{"transfer.core", "reinitialised"}});
    CHECK(changed_defaults("random-core") == SettingTexts{{"transfer.core", "random-frozen"}});
    CHECK(changed_defaults("frozen-decoders") == SettingTexts{{"transfer.decoders", "frozen"}});
    CHECK(changed_defaults("no-interface") == SettingTexts{{"loss.interface", "0"}});
    CHECK(changed_defaults("no-mask") == SettingTexts{{"loss.mask", "0"}});
    CHECK(changed_defaults("literal-mask") ==
          SettingTexts{{"loss.mask", "1"}, {"loss.anchor", "0"}, {"agent_layer.bounded", "false"}});
    CHECK(bricks_model(*tiny_agent({{"ablation", "no-mask"}, {"loss.mask", "0.25"}})).config().mask_scale == 0.25);
  }

  TEST_CASE("the probe changes the imagined background and nothing else") {
    const auto agent = tiny_agent();
    const InterfaceProbe probe = probe_of(*agent);
    const Tensor unchanged = probe.unchanged().background;
    CHECK(matches(unchanged, agent->predict(test_batch(), kContext, RandomKey(0)).at("background")));
    CHECK(matches(probe.added({.amplitude = 0}).background, unchanged));
    CHECK(matches(probe_of(*agent, kSequences).shuffled().background, unchanged));  // Each clip hears itself.
    for (const Scene& scene : {probe.added({.dimension = 3}), probe.replaced({}), probe.shuffled()}) {
      CHECK(matches(slice(scene.background, 0, 0, kContext), slice(unchanged, 0, 0, kContext)));
      CHECK(!matches(select(scene.background, 0, kContext), select(unchanged, 0, kContext)));
    }
  }

  TEST_CASE("modulation sends the sinusoid in one dimension and zero in the others") {
    const auto agent = tiny_agent();
    const BricksModel& model = bricks_model(*agent);
    const Tensor signals({0, 3, 0, 0, 0, 0, 0, 0, 0, -3, 0, 0, 0, 0, 0, 0}, {4, 4});
    const State expected = open_loop(
        model, test_batch(), kContext, RandomKey(0),
        [&](const State& state, const Tensor& action, const RandomKey& key, const Scan& time) {
          return model.imagine_with([&](const Tensor& own) { return broadcast_to(time.at(signals), own.shape()); },
                                    state, action, key);
        });
    CHECK(matches(probe_of(*agent).replaced({.dimension = 1, .amplitude = 3, .period = 4}).background,
                  clamp(model.decode(expected).at("background"), 0.f, 1.f)));
  }

  TEST_CASE("change rates and layer errors agree with hand arithmetic") {
    const auto grey = [](const std::vector<float>& pixels) {
      return broadcast_to(Tensor(pixels, {1, 1, 2, 2, 1}), {1, 1, 2, 2, 3});
    };
    // The second pixel's red differs by 0.12, which is 0.04 on average.
    const Tensor after({0.06, 0.06, 0.06, 0.12, 0, 0, -0.2, 0, 0, 0.1, -0.1, 0}, {1, 1, 2, 2, 3});
    const Tensor changed = changed_pixels(grey({0, 0, 0, 0}), after);
    CHECK(changed.floats() == std::vector<float>{1, 0, 1, 1});
    const ChangeRates rates = change_rates(changed, upper_half(2));
    CHECK(rates.background == 1);
    CHECK(rates.foreground == 0.5);
    CHECK(std::isnan(change_rates(changed, 0.f).foreground));

    const Scene scene{.prediction = grey({1, 0.5, 0.5, 0.1}),
                      .mask = {},
                      .agent = grey({0.8, 0.2, 0, 0}),
                      .background = grey({0, 0.5, 0.5, 0.2})};
    const NamedTensors errors = layer_errors(scene, grey({1, 0.5, 0.5, 0.5}), Tensor({1, 0, 0, 0}, {1, 1, 2, 2, 1}));
    CHECK(matches(errors.at("composite"), std::vector{0.16f / 4}));
    CHECK(matches(errors.at("agent"), std::vector{0.08f / 4}));
    CHECK(matches(errors.at("background"), std::vector{0.09f / 3}));
  }

  TEST_CASE("clips alternate between episodes and spread through their time") {
    std::vector<Rows> episodes(2);
    for (int time = 0; time < 20; ++time) {
      const Array mark(std::vector{static_cast<float>(10 * (time - time % 10) + time % 10)}, {});
      episodes[time / 10].push_back({{"image", mark}, {"action", mark}, {"body", mark}});
    }
    CHECK(spread_clips(episodes, 4, 2).at("body").floats() == std::vector<float>{1, 103, 5, 107, 2, 104, 6, 108});
  }
}

}  // namespace bricks
