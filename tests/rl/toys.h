#pragma once

#include <algorithm>
#include <limits>

#include "nn/parameters.h"
#include "rl/run_config.h"
#include "tensor/ops.h"

namespace bricks {

// A 2 x 2 frame whose top row, the body, shows the last action as 100 (1 + a); the bottom row shows the time. The
// reward is the action. Episodes last `length` steps, or end early at random if `can_fall`.
class ToyEnvironment : public Environment {
 public:
  ToyEnvironment(uint64_t seed, int length, bool can_fall) : random_{seed}, length_(length), can_fall_(can_fall) {}

  EnvironmentSpec spec() const override { return {2, 1, 1, length_, 2}; }

  TimeStep reset() override {
    time_ = 0;
    return observe(0, false);
  }

  TimeStep step(std::span<const float> action) override {
    ++time_;
    return observe(action[0], can_fall_ && random_.uniform(0, 1) < 0.05);
  }

  Array body_mask() override { return {std::vector<uint8_t>{1, 1, 0, 0}, {2, 2}}; }

  NamedArrays save() const override {
    return {{"state", Array(std::vector{time_, static_cast<int64_t>(random_.state)}, {2})}};
  }

  void restore(const NamedArrays& saved) override {
    time_ = saved.at("state").as<int64_t>()[0];
    random_.state = saved.at("state").as<int64_t>()[1];
  }

 private:
  TimeStep observe(float action, bool fell) const {
    std::vector<uint8_t> pixels(12, static_cast<uint8_t>(time_));
    std::fill_n(pixels.begin(), 6, static_cast<uint8_t>(100.5f + 100 * action));
    return {.frame = Array(pixels, {2, 2, 3}),
            .state = Array(std::vector{static_cast<float>(time_)}, {1}),
            .reward = action,
            .is_first = time_ == 0,
            .is_last = fell || time_ == length_,
            .is_terminal = fell};
  }

  RandomStream random_;
  int length_;
  bool can_fall_;
  int64_t time_ = 0;
};

inline constexpr float kRecordedAction = -0.5f;  // The one action of recorded toy episodes.

// Its weight follows all that it is shown and its actions follow its weight, so any slip in a resume spreads. Its
// metrics tell whether a batch's columns belong together.
class ToyAgent final : public Agent {
 public:
  struct Options {
    bool stores = false;
    float diverges_at = 1e9;  // The first update with a NaN loss.
  };

  explicit ToyAgent(Options options) : Agent(0), options_(options), weight_(store().root().state("weight")) {}

  NamedArrays initial_state(int64_t environments) const override {
    return {{"memory", Array(DType::f32, {environments})}};
  }

  Decision act(const NamedTensors& state, const Percept& seen, const Tensor& is_first, const RandomKey& key,
               Mode mode) const override {
    const int64_t count = seen.image.extent(0);
    const Tensor memory = where(is_first, 0.f, 0.5f * state.at("memory")) + pixel(seen.image, 0) / 255.f;
    const Tensor wish =
        mode == Mode::explore ? sin(weight_.value() + memory + key.normal({count})) : full({count}, .25f);
    return {.action = unsqueeze(wish, 1),
            .state = {{"memory", memory}},
            .stored = {{"note", memory}},
            .mask = broadcast_to(Tensor({0.9f, 0.2f, 0.6f, 0.f}, {1, 2, 2}), {count, 2, 2})};
  }

  // Ten grey levels too bright.
  NamedTensors predict(const Batch& batch, int64_t, const RandomKey&) const override {
    return {{"prediction", (batch.image + 10.f) / 255.f}};
  }

  ReplayLayout replay_layout() const override {
    return options_.stores ? ReplayLayout{.stored = {{"note", {DType::f32, {}}}}, .context_rows = 1} : ReplayLayout{};
  }

 private:
  static Tensor pixel(const Tensor& image, int index) { return select(flatten(image, -3), -1, 3 * index); }

  Update learn(const Batch& batch, const RandomKey& key) override {
    Update update;
    const Tensor action = squeeze(batch.action, -1);
    update.metrics["loss/action_off_frame"] = mean(abs(pixel(batch.image, 0) / 100.f - 1.f - action) > 0.006f);
    update.metrics["loss/reward_off_action"] = mean(abs(batch.reward - action));
    update.metrics["loss/first_off_time"] = mean(abs(batch.is_first - equal(pixel(batch.image, 2), 0.f)));
    update.metrics["loss/fragile"] =
        where(updates().value() < options_.diverges_at, 1.f, std::numeric_limits<float>::quiet_NaN());
    Tensor seen = mean(action) + mean(batch.is_last) + mean(batch.is_terminal) + key.normal({});
    if (options_.stores) {
      seen = seen + mean(batch.stored.at("note"));
      update.stored["note"] = cos(slice(batch.stored.at("note"), 0, 0, -1));
    }
    weight_.assign(weight_.value() + 0.1f * seen);
    return update;
  }

  Update learn_offline(const Batch& batch, const RandomKey& key) override {
    Update update = learn(batch, key);
    update.metrics["loss/mean_action"] = mean(batch.action + unsqueeze(batch.is_first, -1) * kRecordedAction);
    return update;
  }

  Options options_;
  Variable weight_;
};

// Three environments with episodes of 30 agent steps; after 60 steps of prefill, one update per agent step.
inline RunConfig toy_config(SettingTexts settings, ToyAgent::Options options = {}, bool can_fall = false) {
  settings.insert({{"preset", "smoke"},
                   {"envs", "3"},
                   {"batch", "2"},
                   {"length", "4"},
                   {"train_ratio", "8"},
                   {"prefill", "60"},
                   {"pretrain", "5"},
                   {"log.every", "50"},
                   {"eval.every", "200"}});
  RunConfig config(settings);
  config.agent_factory = [options](const Spaces&, int64_t) { return std::make_unique<ToyAgent>(options); };
  config.environment_factory = [=](uint64_t seed) { return std::make_unique<ToyEnvironment>(seed, 30, can_fall); };
  return config;
}

}  // namespace bricks
