#include "rl/learner.h"

#include <fmt/format.h>

#include <cmath>

#include "nn/functions.h"
#include "tensor/fault.h"

namespace bricks {
namespace {

// A NaN that was stored with a row would spoil every later batch that starts there.
NamedTensors without_faults(NamedTensors stored) {
  for (auto& [name, value] : stored) {
    if (value.dtype() == DType::f32 || value.dtype() == DType::bf16) value = where(is_finite(value), value, 0.f);
  }
  return stored;
}

}  // namespace

Learner::Learner(Agent& agent, Replay& replay, int64_t seed, Phase phase)
    : replay_(replay), seed_(seed), stream_(phase == Phase::offline ? Stream::offline : Stream::replay) {
  const ReplayConfig& config = replay.config();
  step_ = compile_training_step(
      agent, RandomKey(Draws(seed, Stream::updating, 0).seed()),
      {.examples = {{"rows", Array(DType::i32, {config.window(), config.batch})}},
       .batch = [&](const NamedTensors& arguments) { return replay.gather(arguments.at("rows")); },
       .results =
           [&](const Update& update, const NamedTensors& arguments) {
             replay.store(slice(arguments.at("rows"), 0, config.layout.context_rows, config.window()),
                          without_faults(update.stored));
             accumulate(update.metrics);
             return NamedTensors{};
           },
       .phase = phase});
}

void Learner::accumulate(const NamedTensors& metrics) {
  metrics_ = metrics;
  Tensors values;
  for (const auto& [name, value] : metrics) values.push_back(value);
  const Label label("metrics");
  const Tensor latest = stack(values);
  const Tensor healthy = min(is_finite(latest), 0);

  for (const char* key : {"sums", "latest"}) tally_[key] = Variable(DType::f32, latest.shape());
  for (const char* key : {"finite", "not_finite", "streak"}) tally_[key] = Variable(DType::f32, {});
  auto add_to = [&](const char* key, const Tensor& amount) { tally_[key].assign(tally_[key].value() + amount); };
  add_to("sums", where(healthy, latest, 0.f));
  add_to("finite", healthy);
  add_to("not_finite", 1.f - healthy);
  tally_["streak"].assign(where(healthy, 0.f, tally_["streak"].value() + 1.f));
  tally_["latest"].assign(latest);
}

void Learner::update() { step_.run({{"rows", replay_.sample(Draws(seed_, stream_, updates_++))}}); }

Metrics Learner::take_metrics() {
  auto take_tally = [&](const char* key) {
    const Variable& variable = tally_.at(key);
    std::vector<float> values = variable.read().floats();
    variable.write(Array(DType::f32, variable.shape()));
    return values;
  };
  const std::vector<float> sums = take_tally("sums");
  const float finite = take_tally("finite")[0], not_finite = take_tally("not_finite")[0];
  if (finite + not_finite == 0) return {};
  Metrics metrics{{"train/updates", static_cast<double>(updates_)}, {"train/not_finite", not_finite}};
  auto sum = sums.begin();
  for (const auto& [name, traced] : metrics_) metrics[name] = *sum++ / finite;
  return metrics;
}

int64_t Learner::streak() const { return static_cast<int64_t>(tally_.at("streak").read().floats()[0]); }

void Learner::expect_finite(int64_t limit) const {
  if (streak() >= limit) throw NotFinite(fmt::format("{} updates in a row were not finite.", streak()));
}

std::string Learner::diagnose() const {
  const std::vector<float> latest = tally_.at("latest").read().floats();
  auto value = latest.begin();
  std::vector<std::string> names;
  Tensors all;
  for (const auto& [name, traced] : metrics_) {
    if (!std::isfinite(*value++)) names.push_back(name);
    all.push_back(traced);
  }
  std::string text = names.empty() ? "" : fmt::format(" Not finite: {}.", fmt::join(names, ", "));
  try {
    if (const std::optional<Fault> fault = find_fault(all))
      text = fmt::format(" The first bad operation is {}.{}", to_string(*fault), text);
  } catch (const Error& error) {  // The checks need memory of their own.
    text += fmt::format(" The search for the cause failed: {}.", error.what());
  }
  return text;
}

NamedArrays Learner::save() const {
  NamedArrays saved = read_variables(tally_);
  saved["updates"] = counter_array(updates_);
  return saved;
}

void Learner::restore(const NamedArrays& saved) {
  write_variables(tally_, saved);
  updates_ = saved_counter(saved, "updates");
}

}  // namespace bricks
