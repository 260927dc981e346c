#include "rl/policy.h"

#include <algorithm>
#include <cmath>

#include "tensor/fault.h"
#include "tensor/ops.h"

namespace bricks {

Policy::Policy(const Agent& agent, const EnvironmentSpec& spec, int environments, Mode mode, const Replay* replay)
    : agent_(agent),
      mode_(mode),
      observed_(agent.replay_layout().observed),
      replay_(agent.replay_layout().stored.empty() ? nullptr : replay) {
  for (const auto& [name, initial] : agent.initial_state(environments)) state_[name] = Variable(initial);
  act_ = compile(
      [this](const NamedTensors& given) -> NamedTensors {
        const Decision decision = decide(given);
        has_mask_ = decision.mask.defined();
        for (const auto& [name, variable] : state_) variable.assign(cast(decision.state.at(name), DType::f32));
        if (replay_) replay_->store(given.at("rows"), decision.stored);
        return {{"action", cast(decision.action, DType::f32)}};
      },
      arguments(Rows(environments, blank_row(spec)), true, 0));
}

NamedArrays Policy::arguments(const Rows& rows, bool restart, int32_t seed) const {
  NamedArrays given{{"is_first", stack_key(rows, "is_first").converted(DType::f32)},
                    {"seed", Array(std::vector{seed}, {})}};
  for (const std::string& key : keys_of(observed_)) given[key] = stack_key(rows, key);
  if (restart) std::ranges::fill(given["is_first"].as<float>(), 1.f);
  if (replay_) given["rows"] = replay_->latest_rows();
  return given;
}

Decision Policy::decide(const NamedTensors& arguments) const {
  NamedTensors state;
  for (const auto& [name, variable] : state_) state[name] = variable.value();
  const Percept seen{.image = has_frames(observed_) ? arguments.at("image") : Tensor(),
                     .state = has_state(observed_) ? arguments.at("state") : Tensor()};
  return agent_.act(state, seen, arguments.at("is_first"), RandomKey(arguments.at("seed")), mode_);
}

Array Policy::act(const Rows& rows, bool restart, int32_t seed) const {
  act_.run(arguments(rows, restart, seed));
  Array actions = act_.result("action");
  if (std::ranges::all_of(actions.as<float>(), [](float value) { return std::isfinite(value); })) return actions;
  throw NotFinite("The policy chose an action that is not finite.");
}

std::optional<Array> Policy::mask(const Rows& rows, bool restart, int32_t seed) {
  if (!has_mask_) return std::nullopt;
  const NamedArrays values = arguments(rows, restart, seed);
  if (!mask_) {
    mask_ = compile(
        [this](const NamedTensors& given) {
          return NamedTensors{{"mask", cast(decide(given).mask, DType::f32)}};
        },
        values);
  }
  mask_->run(values);
  return mask_->result("mask");
}

}  // namespace bricks
