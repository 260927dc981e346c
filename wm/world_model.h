#pragma once

#include "tensor/scan.h"
#include "wm/outcomes.h"

namespace bricks {

// All that a world model knows at one moment. Its tensors share their leading axes: [N, ...] or [T, B, ...].
using State = NamedTensors;

// What a world model makes of a batch.
struct Observation {
  State states;  // [T, B, ...], sampled from the posterior.
  Losses losses;
  NamedTensors metrics, traces;
};

// What acting, imagination and reports need from a model. They are written once against this.
class WorldModel {
 public:
  virtual ~WorldModel() = default;

  virtual State blank(int64_t count) const = 0;  // Zeros [count, ...]: a start for sequences that begin with is_first.
  virtual int64_t feature_width() const = 0;
  virtual Tensor features(const State& state) const = 0;  // [..., feature_width]: what heads and policies read.
  virtual const OutcomeModel& outcomes() const = 0;

  // The posterior states [T, B, ...] that follow `start` [B, ...]. Reads only what is observed, action and is_first.
  virtual State infer(const State& start, const Batch& batch, const RandomKey& key) const = 0;
  // The same states, with the losses. `updates`, the count so far, drives schedules.
  virtual Observation observe(const State& start, const Batch& batch, const Tensor& updates,
                              const RandomKey& key) const = 0;
  // One step without a frame. state: [N, ...]; action: [N, A].
  virtual State imagine(const State& state, const Tensor& action, const RandomKey& key) const = 0;
  // Pictures [..., H, W, channels] on the scale 0..1: "prediction", and any layers. Empty without a decoder.
  virtual NamedTensors decode(const State& state) const = 0;
};

// `function` of each tensor, under the same name.
NamedTensors transformed(NamedTensors tensors, const std::function<Tensor(const Tensor&)>& function);

// Adds each entry of `from` to `into`, with `prefix` before its name.
template <class Value>
void add_all(std::map<std::string, Value>& into, const std::map<std::string, Value>& from,
             const std::string& prefix = "") {
  for (const auto& [name, value] : from) into.insert_or_assign(prefix + name, value);
}

// Scan::carry() and Scan::advance() for a whole state, which must be the scan's only carry.
State carry_state(Scan& scan, const State& initial);
void advance_state(Scan& scan, const State& next);

// Infers the states of the first `context` rows, then imagines the rest from the actions alone. [T, B, ...]
State open_loop(const WorldModel& world, const Batch& batch, int64_t context, const RandomKey& key);
// The same with another step in place of WorldModel::imagine(). `time` runs over the imagined rows.
using ImaginedStep =
    std::function<State(const State& state, const Tensor& action, const RandomKey& key, const Scan& time)>;
State open_loop(const WorldModel& world, const Batch& batch, int64_t context, const RandomKey& key,
                const ImaginedStep& step);

}  // namespace bricks
