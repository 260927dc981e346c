// Agents on environments of every shape: what they show, what they take, and how their episodes end.
#include <cmath>

#include "envs/tasks.h"
#include "rl/agents/dreamer.h"
#include "rl/collect.h"
#include "rl/training_loop.h"
#include "tests/nn/numbers.h"
#include "tests/rl/agents/making.h"
#include "tests/rl/run_contents.h"
#include "tests/wm/sequences.h"
#include "wm/tdmpc2/pixel_encoder.h"

namespace bricks {
namespace {

// Shows one of two cues at random. Action 0 being the largest answers the one, and action 1 the other. A right answer
// earns 1, and a wrong one ends the episode. It knows no body, and leaves the time limit to the runner.
class Quiz final : public Environment {
 public:
  Quiz(const EnvironmentSpec& spec, uint64_t seed) : spec_(spec), random_{seed} {}

  EnvironmentSpec spec() const override { return spec_; }
  TimeStep reset() override { return ask(0, false); }

  TimeStep step(std::span<const float> action) override {
    if (spec_.discrete && (std::ranges::count(action, 1.f) != 1 || std::ranges::count(action, 0.f) != 2)) {
      throw Error("The action is not one-hot.");
    }
    const bool is_right = chosen_action(action) == cue();
    return ask(is_right ? 1 : 0, !is_right);
  }

  NamedArrays save() const override { return {{"random", counter_array(static_cast<int64_t>(random_.state))}}; }
  void restore(const NamedArrays& saved) override { random_.state = saved_counter(saved, "random"); }

 private:
  int cue() const { return static_cast<int>(RandomStream(random_).bits() % 2); }

  TimeStep ask(float reward, bool is_terminal) {
    random_.bits();
    const int side = spec_.frame_size;
    return {.frame = Array(std::vector<uint8_t>(size_t{3} * side * side, 200 * cue()), {side, side, 3}),
            .state = Array(std::vector(spec_.state_size, static_cast<float>(cue())), {spec_.state_size}),
            .reward = reward,
            .is_terminal = is_terminal};
  }

  EnvironmentSpec spec_;
  RandomStream random_;
};

struct Form {
  int frame_size = 0, state_size = 0;
  bool discrete = false;
  int episode_length = 6;
  bool resumable = true;
};

RunConfig quiz(const Form& form, SettingTexts settings) {
  static int count = 0;
  const std::string name = "quiz" + std::to_string(count++);
  const EnvironmentSpec spec{.frame_size = form.frame_size,
                             .action_size = 3,
                             .state_size = form.state_size,
                             .episode_length = form.episode_length,
                             .discrete = form.discrete,
                             .resumable = form.resumable};
  register_task(name, "",
                [=](const EnvironmentOptions& options) { return std::make_unique<Quiz>(spec, options.seed); });
  settings.insert({{"task", name},
                   {"preset", "smoke"},
                   {"device", "cpu"},
                   {"steps", "60"},
                   {"prefill", "20"},
                   {"batch", "2"},
                   {"length", "4"},
                   {"train_ratio", "2"},
                   {"eval.every", "0"}});
  return RunConfig(settings);
}

Evaluation train(const RunConfig& config, const RunFolder& folder) {
  const FolderLock lock(folder);
  Trainer trainer(config);
  std::optional<Checkpoint> checkpoint;
  if (std::filesystem::exists(folder.checkpoint())) checkpoint = read_checkpoint(folder.checkpoint());
  return TrainingLoop(trainer, folder, checkpoint).run().value();
}

// The names of the losses of a run in which every update was finite.
std::string losses_of(const RunConfig& config) {
  const TemporaryFolder folder;
  CHECK_FALSE(train(config, {folder.path()}).metrics.contains("mask/iou"));
  const auto metrics = read_metrics(RunFolder{folder.path()}.metrics());
  CHECK(metrics.at("train/not_finite").values == std::vector<double>{0});
  std::string names;
  for (const std::string name : {"image", "state", "continue"})
    names += metrics.contains("loss/" + name) ? name + " " : "";
  return names;
}

}  // namespace

TEST_SUITE("rl") {
  TEST_CASE("dreamer takes mixed observations and discrete actions") {
    CHECK(losses_of(quiz({8, 2, true}, {{"agent", "dreamer"}})) == "image state continue ");
  }

  TEST_CASE("dreamer2024 takes mixed observations and episodes of one step") {
    CHECK(losses_of(quiz({8, 2, false, 1}, {{"agent", "dreamer2024"}})) == "image state continue ");
  }

  TEST_CASE("bricks-wm takes the frames of a mixed task, discrete actions and no body mask") {
    CHECK(losses_of(quiz({8, 2, true}, {{"agent", "bricks-wm"}})) == "image continue ");
  }

  TEST_CASE("dlpwm takes discrete actions, and learns where episodes end") {
    CHECK(losses_of(quiz({16, 0, true}, {{"agent", "dlpwm"}})) == "image continue ");
  }

  TEST_CASE("tdmpc2 takes episodes that are shorter than its sequences") {
    CHECK(losses_of(quiz({0, 2, false, 1}, {{"agent", "tdmpc2"}})) == "continue ");
    CHECK(losses_of(quiz({64, 0, false, 2}, {{"agent", "tdmpc2"}})) == "continue ");
  }

  TEST_CASE("a stack of frames never reaches into the episode before") {
    // Row t of each of three sequences shows t + 1. They start an episode in rows 1, 2 and 3.
    const Tensor frames = cast(broadcast_to(reshape(arange(4) + 1.f, {4, 1, 1, 1, 1}), {4, 3, 1, 1, 1}), DType::u8);
    const Tensor is_first({0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1}, {4, 3});
    CHECK(repeat_first_frames(frames, is_first, 3).floats() == std::vector<float>{2, 3, 1, 2, 3, 2, 3, 3, 3, 4, 4, 4});
  }

  TEST_CASE("tdmpc2 learns nothing from the rows after a window has left its episode") {
    auto losses = [](float later_reward) {
      const auto agent = make_agent("tdmpc2", Preset::smoke, {{"heads.continue", "true"}}, {0, 1, 2, Observed::state});
      Batch batch = random_batch(4, 1, 1, 1, 0);
      batch.image = {};
      batch.state = concat({noise({2, 1, 2}, 1), later_reward * noise({2, 1, 2}, 2)}, 0);
      batch.reward = Tensor({0, 1, later_reward, later_reward}, {4, 1});
      batch.is_first = Tensor({0, 0, 1, 0}, {4, 1});
      const Compiled step =
          compile_training_step(*agent, RandomKey(0), {{}, [&](const NamedTensors&) { return batch; }});
      step.run();
      CHECK(step.result("loss/reward").floats()[0] == doctest::Approx(std::log(41) / 3));  // One step of three counts.
      step.run();
      return step.result("loss/world_model");
    };
    CHECK(losses(1) == losses(5));
  }

  TEST_CASE("tdmpc2 counts on later rewards at a time limit, and on none after a terminal row or latent") {
    const auto agent = make_agent("tdmpc2", Preset::smoke, {{"heads.continue", "true"}}, {0, 1, 2, Observed::state});
    const auto write = [&](const std::string& path, const Tensor& values) {
      const Variable& variable = agent->variables().at(path);
      variable.write(broadcast_to(values, variable.shape()).array());
    };
    const auto plans_ignore_values = [&](float continue_logit) {
      write("world/continue/out/bias", continue_logit);
      const auto plan = [&](uint64_t seed) {
        write("world/value/out/weight", noise({16, 41}, seed));
        return agent
            ->act({{"plan", zeros({1, 3, 1})}}, {.state = ones({1, 2})}, ones({1}), RandomKey(0), Mode::evaluate)
            .state.at("plan")
            .array();
      };
      return plan(1) == plan(2);
    };
    CHECK(plans_ignore_values(-10));
    CHECK_FALSE(plans_ignore_values(10));

    write("slow_value/out/bias", 100.f * equal(arange(41), 30.f));  // Bin 30 of 41 on -6..6 is symexp(3).
    Batch batch = random_batch(2, 2, 1, 1, 0);
    batch.image = {};
    batch.state = noise({2, 2, 2}, 1);
    batch.reward = ones({2, 2});
    batch.is_last = Tensor({0, 0, 1, 1}, {2, 2});
    batch.is_terminal = Tensor({0, 0, 0, 1}, {2, 2});
    const Compiled step = compile([&](const NamedTensors&) { return agent->update(batch, RandomKey(0)).traces; });
    CHECK(matches(Tensor(step().at("trace/target")), {1 + 0.99f * std::expm1(3.f), 1}));
  }

  TEST_CASE("what an agent or a task cannot do is refused, with a remedy") {
    auto complaint = [](const Form& form, const SettingTexts& settings) {
      return input_error_of([&] { const Trainer trainer(quiz(form, settings)); });
    };
    auto holds = [](const std::string& text, const char* part) { return text.find(part) != std::string::npos; };
    CHECK(holds(complaint({0, 2, true}, {{"agent", "tdmpc2"}}), "are discrete; choose one of these agents: bricks-wm"));
    CHECK(holds(complaint({0, 2}, {{"agent", "bricks-wm"}}), "choose one of these agents: dreamer, dreamer2024"));
    CHECK(holds(complaint({8, 2}, {{"agent", "tdmpc2"}, {"observation", "both"}}), "one of pixels and state only"));
    CHECK(holds(complaint({0, 2}, {{"agent", "dreamer"}, {"observation", "pixels"}}), "give --observation state"));
    CHECK(holds(complaint({8, 0}, {{"agent", "dreamer"}, {"observation", "both"}}), "has no state vector"));
  }

  TEST_CASE("a discrete policy has the density and entropy of its probabilities") {
    const ActionDistribution policy{.discrete = {Tensor({0.5f, 0.125f, 0.375f}, {1, 1, 3})}};
    CHECK(policy.mode().floats() == std::vector<float>{1, 0, 0});
    CHECK(policy.log_density(Tensor({0, 1, 0}, {1, 3})).item() == doctest::Approx(-3 * std::log(2)));
    CHECK(policy.entropy().item() == doctest::Approx(2 * std::log(2) - 0.375 * std::log(3)));
  }

  TEST_CASE("a discrete actor learns the best choice from an imagined reward") {
    Store store(0);
    const MlpConfig trunk{8, 1, {}};
    const DreamerModel world(store.root() / "world",
                             {.codec = {},
                              .rssm = {.core = {.size = {4, 2, 2}, .hidden = 4, .style = {}}},
                              .outcomes = {.trunk = trunk, .bins = {5, 2}, .discount = 0.5, .continue_head = false},
                              .kl = {},
                              .state = {trunk}},
                             {0, 3, 1, Observed::state});
    const ActorCritic behaviour(store.root(),
                                {.actor = trunk, .critic = trunk, .bins = {5, 2}, .horizon = 1, .discrete = true},
                                world.feature_width(), 3);
    const Adam optimizer(store.root() / "optimizer", behaviour.actor_parameters(), {{.rate = 0.05}, 100});
    const ImaginedReward for_the_last = [](const Tensor&, const Tensor& actions) {
      return pad(select(actions, -1, 2), 0, 1, 0);
    };
    const Compiled step = compile(
        [&](const NamedTensors&) {
          const Lesson lesson = behaviour.imagine(world, world.blank(64), RandomKey(1), for_the_last);
          optimizer.minimize(mean(lesson.actor_loss));
          return NamedTensors{{"return", mean(lesson.returns)}};
        },
        {});
    CHECK(step({}).at("return").floats()[0] < 0.6);
    for (int update = 0; update < 40; ++update) step.run();
    CHECK(step.result("return").floats()[0] > 0.95);
  }

  TEST_CASE("with episodes of varied length, a larger budget goes on bit for bit at any thread count") {
    const TemporaryFolder temporary;
    const RunFolder whole{temporary / "whole"}, halves{temporary / "halves"};
    auto config = [](const char* steps, const char* threads) {
      return quiz({0, 2, true}, {{"agent", "dreamer2024"}, {"steps", steps}, {"threads", threads}});
    };
    train(config("120", "1"), whole);
    train(config("60", "2"), halves);
    train(config("120", "2"), halves);
    check_equal_runs(whole, halves);
  }

  TEST_CASE("an episode that a resume restarts ends as at a time limit, and has no score") {
    const TemporaryFolder temporary;
    const RunFolder folder{temporary.path()};
    for (const char* steps : {"10", "20", "30"}) {
      train(quiz({0, 1, true, 100, false}, {{"agent", "dreamer"}, {"steps", steps}, {"envs", "4"}, {"prefill", "99"}}),
            folder);
    }
    size_t failed = 0, cut = 0;
    for (const auto& [name, episode] : read_episodes(folder)) {
      const std::vector<float> lasts = episode.at("is_last").floats();
      CHECK((std::ranges::count(lasts, 1.f) == 1 && lasts.back() == 1));
      ++(episode.at("is_terminal").floats().back() == 1 ? failed : cut);
    }
    CHECK(cut > 0);
    CHECK(read_metrics(folder.metrics()).at("episode/score").values.size() == failed);
    CHECK(Dataset(folder.path, {.action_size = 3, .state_size = 1, .discrete = true}, Observed::state).files().size() ==
          failed + cut);
  }

  TEST_CASE("a script's episodes end at the time limit, though the environment keeps no time") {
    auto right_answers = [](const EnvironmentSpec&, RandomStream) {
      return [](const TimeStep& step) { return std::vector{1 - step.state.floats()[0], step.state.floats()[0], 0.f}; };
    };
    Rows episode;
    collect(quiz({0, 1, true, 3000}, {{"agent", "dreamer"}}), right_answers, 1,
            [&](int64_t, const Rows& rows) { episode = rows; });
    CHECK(total_reward(stack_rows(episode)) == 3000);
    CHECK(episode.back().at("discount").floats()[0] == 1);
  }
}

}  // namespace bricks
