#include "rl/collect.h"

#include <algorithm>

#include "envs/runner.h"
#include "rl/evaluation.h"
#include "rl/parallel.h"

namespace bricks {
namespace {

Row with_objects(Row row, Environment& environment) {
  if (std::optional<Objects> objects = environment.objects()) {
    row["object_mask"] = std::move(objects->mask);
    row["object_pixels"] = std::move(objects->pixels);
    row["object_position"] = std::move(objects->position);
    row["object_contact"] = std::move(objects->contact);
  }
  return row;
}

Draws episode_draws(const RunConfig& config, int64_t number) { return {config.seed, Stream::collecting, number}; }

// Random actions, each held for n steps or more with a chance of 1 / n (Dabney et al., 2021), and often at their
// limits. A policy that learns in a model likes to hold extreme actions, so the model must have seen where those lead.
class Disturbance {
 public:
  // Replaces `action` in about `share` of the calls.
  void apply(const EnvironmentSpec& spec, double share, Draws& draws, std::span<float> action) {
    if (steps_left_ == 0 && share > 0 && draws.uniform(0, 1) < share / (share + kMeanSteps * (1 - share))) {
      steps_left_ = static_cast<int>(std::min(kMostSteps, 1 / (1 - draws.uniform(0, 1))));
      held_.resize(action.size());
      draw_actions(spec, draws, held_);
      for (float& value : held_) value = std::clamp(2 * value, -1.f, 1.f);
    }
    if (steps_left_ == 0) return;
    --steps_left_;
    std::ranges::copy(held_, action.begin());
  }

 private:
  static constexpr double kMostSteps = 16, kMeanSteps = 3.38;  // 1 + 1/2 + ... + 1/16
  int steps_left_ = 0;
  std::vector<float> held_;
};

// `shares` has each episode's share of random actions.
std::vector<Rows> play_wave(const RunConfig& config, const Agent& agent, int first, std::span<const double> shares) {
  const int count = static_cast<int>(shares.size());
  std::vector<std::unique_ptr<Environment>> environments(count);
  for (int index = 0; index < count; ++index) {
    environments[index] = config.environment_factory(episode_draws(config, first + index).bits());
  }
  Runner runner(std::move(environments), config.environment_threads());
  const Policy policy(agent, runner.spec(), count, Mode::evaluate);
  Draws noise = episode_draws(config, -1 - first);
  Array actions(DType::f32, {count, runner.spec().action_size});
  std::vector<Rows> episodes(count);
  std::vector<Disturbance> disturbances(count);
  auto is_over = [](const Rows& episode) { return !episode.empty() && is_last(episode.back()); };
  while (!std::ranges::all_of(episodes, is_over)) {
    runner.start(actions.as<float>());
    const Rows rows = make_rows(runner.wait(), actions.as<float>());
    for (int index = 0; index < count; ++index) {
      if (!is_over(episodes[index])) episodes[index].push_back(with_objects(rows[index], runner.environment(index)));
    }
    actions = policy.act(rows, false, noise.seed());
    for (size_t index = 0, width = runner.spec().action_size; index < shares.size(); ++index) {
      disturbances[index].apply(runner.spec(), shares[index], noise, actions.as<float>().subspan(index * width, width));
    }
    if (policy.state().contains("action")) policy.state().at("action").write(actions);  // It remembers what was done.
  }
  return episodes;
}

}  // namespace

void collect(const RunConfig& config, const ScriptFactory& make_script, int episodes, const EpisodeSink& sink) {
  const auto example = config.environment_factory(0);  // It also keeps the task's shared model alive.
  // An environment that cannot be saved is as a rule another process, and slow to start, so it plays several episodes.
  const int lanes = example->spec().resumable ? episodes : std::min(episodes, kWave);
  in_parallel(config.environment_threads() + 1, lanes, [&](int64_t lane) {
    Draws draws = episode_draws(config, lane);
    std::vector<std::unique_ptr<Environment>> environment;
    environment.push_back(config.environment_factory(draws.bits()));
    Runner runner(std::move(environment), /*threads=*/0);
    for (int64_t number = lane; number < episodes; number += lanes) {
      const Script script = make_script(example->spec(), {draws.bits()});
      Rows rows;
      for (std::vector<float> action(example->spec().action_size);;) {
        runner.start(action);
        const TimeStep step = runner.wait().front();
        rows.push_back(with_objects(make_row(step, action), runner.environment(0)));
        if (step.is_last) break;
        action = script(step);
      }
      sink(number, rows);
    }
  });
}

void collect(const RunConfig& config, const Agent& agent, int episodes, const EpisodeSink& sink, double noise) {
  std::vector<double> shares(episodes);
  for (int number = 0; number < episodes; ++number) shares[number] = noise * (episodes - number) / episodes;
  for (int first = 0; first < episodes; first += kWave) {
    const int count = std::min(kWave, episodes - first);
    const std::vector<Rows> wave = play_wave(config, agent, first, std::span(shares).subspan(first, count));
    in_parallel(config.environment_threads() + 1, count, [&](int64_t index) { sink(first + index, wave[index]); });
  }
}

}  // namespace bricks
