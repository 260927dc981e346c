// Plan2Explore (Sekar et al., 2020): a Dreamer that is rewarded for going where its predictions are uncertain.
#include "rl/agents/plan2explore.h"

#include <numeric>

#include "rl/agents/agents.h"
#include "rl/agents/dreamer.h"
#include "rl/agents/parts.h"

namespace bricks {
namespace {

class Plan2Explore final : public Dreamer {
 public:
  Plan2Explore(const DreamerModelConfig& model, const DreamerConfig& training, const EnsembleConfig& ensemble,
               const Adam::Config& optimizer, const Spaces& spaces, int64_t seed)
      : Dreamer(world_model_factory<DreamerModel>(model), training, spaces, seed),
        ensemble_(store().root() / "ensemble", ensemble, world().feature_width() + spaces.actions,
                  dynamic_cast<const DreamerModel&>(world()).embedding_width()),
        optimizer_(optimizer_scope("ensemble"), (store().root() / "ensemble").parameters(), optimizer) {}

 private:
  Lesson dream(const Observation& seen, const Batch& batch, const RandomKey& key, Update& update) const override {
    // A row holds the action that led to it. Nothing leads to an episode's first frame.
    const Tensor errors = ensemble_.error(all_but_last(world().features(seen.states)), all_but_first(batch.action),
                                          all_but_first(seen.traces.at("embed")));
    const Tensor loss = update.metrics["loss/ensemble"] = mean(where(all_but_first(batch.is_first), 0.f, errors));
    descend(optimizer_, loss, "ensemble", update);

    const ImaginedReward novelty = [&](const Tensor& features, const Tensor& actions) {
      // As in GenRL, an action earns only through the states that it leads to.
      const Tensor disagreement = ensemble_.disagreement(all_but_last(features), stop_gradient(actions));
      update.metrics["stat/disagreement"] = mean(disagreement);
      return pad(ensemble_.normalise(disagreement), 0, 1, 0);  // It is paid on arrival.
    };
    return behaviour().imagine(world(), starts_in(seen.states), key, novelty);
  }

  Ensemble ensemble_;
  Adam optimizer_;
};

}  // namespace

Ensemble::Ensemble(const Scope& scope, const EnsembleConfig& config, int64_t inputs, int64_t embedding_width)
    : config_(config),
      hidden_(scope / "hidden", inputs, config.members * config.units,
              config.style.hidden_weights({inputs, config.units}), Bias::yes),
      out_(scope / "out", config.members, config.members * config.units, config.members * embedding_width,
           config.style),
      scale_(scope.state("scale")) {}

// As slices of one row, which lets each formula below become a single kernel.
Tensors Ensemble::predict(const Tensor& features, const Tensor& actions) const {
  return split(out_(relu(hidden_(concat({features, actions})))), static_cast<int>(config_.members), -1);
}

Tensor Ensemble::error(const Tensor& features, const Tensor& actions, const Tensor& next_embeddings) const {
  Tensor distances = 0.f;
  for (const Tensor& prediction : predict(stop_gradient(features), actions)) {
    distances = distances + sqrt(sum(square(prediction - stop_gradient(next_embeddings)), -1));
  }
  return distances / static_cast<float>(config_.members);
}

Tensor Ensemble::disagreement(const Tensor& features, const Tensor& actions) const {
  const Tensors predictions = predict(features, actions);
  const auto members = static_cast<float>(config_.members);
  // The deviations sum to zero, so no gradient would pass through their centre.
  const Tensor centre = stop_gradient(std::accumulate(predictions.begin(), predictions.end(), Tensor(0.f)) / members);
  Tensor squares = 0.f;
  for (const Tensor& prediction : predictions) squares = squares + square(prediction - centre);
  return mean(squares, -1) / (members - 1);
}

Tensor Ensemble::normalise(const Tensor& disagreement) const {
  const Tensor rate = where(scale_.value() > 0.f, config_.scale_rate, 1.f);  // The first batch sets it.
  return disagreement / (update_average(scale_, stop_gradient(mean(disagreement)), rate) + 1e-8f);
}

AgentFactory configure_plan2explore(Settings& settings) {
  settings.replace_default("loss.reward", 0);            // Otherwise the task's reward would shape the states.
  settings.replace_default("action_repeat", {2, 4, 2});  // That of the agents which learn from its episodes.
  settings.replace_default("steps", {2e6, 96'000, 2'400});
  settings.replace_default("prefill", {4'000, 8'000, 400});
  settings.replace_default("train_ratio", {204.8, 32, 1});  // At full size, one update in 5 agent steps.
  // With few updates, the policy otherwise settles on one novel pose after another. The entropy ignores the policy's
  // mean, so only a deviation wider than the range of actions keeps a saturated mean from holding the joints still.
  settings.replace_default("actor.entropy", {3e-4, 3e-2});
  settings.replace_default("actor.max_std", {1, 3, 1});
  settings.replace_default("discount", {0.997, 0.95});
  const DreamerModelConfig model = declare_dreamer_model(settings);
  const DreamerConfig training = declare_dreamer_training(settings, model.outcomes.trunk, model.outcomes.bins);
  const EnsembleConfig ensemble{
      .members = settings.integer("ensemble.members", 5, Range::between(2, 100), "Predictors of the next embedding"),
      .units = settings.integer("ensemble.units", {1536, 64, 16}, kCount, "Width of each one's hidden layer"),
      .scale_rate = settings.number("ensemble.scale_rate", 0.05, kFraction, "How fast the reward's scale follows"),
      .style = model.outcomes.trunk.style};
  const Adam::Config optimizer = declare_adam(settings, "ensemble", {3e-4, 1e-3}, 1e-8, 1000);
  return factory_of<Plan2Explore>(model, training, ensemble, optimizer);
}

}  // namespace bricks
