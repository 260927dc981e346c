#pragma once

#include <algorithm>

#include "nn/optimizers.h"
#include "rl/actor_critic.h"
#include "rl/settings.h"
#include "wm/codecs.h"
#include "wm/rssm.h"
#include "wm/spaces.h"

// The settings of the parts that agents share. Their defaults are those of the 2023 recipe; an agent that differs
// calls Settings::replace_default first.

namespace bricks {

// The upper ends keep products of sizes within 64 bits, and numbers within a float.
inline constexpr Range kCount{.low = 1, .high = 1 << 16};
inline constexpr Range kUpdates{.low = 0, .high = 1 << 24};
inline constexpr Range kScale{.low = 0, .high = 1e9};
inline constexpr Range kPositive{.low = 0, .high = 1e9, .excludes_low = true};
inline constexpr Range kFraction{.low = 0, .high = 1};

// Throws InputError if the setting `name` exceeds the setting `other`.
void expect_at_most(const char* name, double value, const char* other, double limit);

// `choices` are in the order of the enumeration, whose first is the default.
template <class Enumeration>
Enumeration declare_enumeration(Settings& settings, const std::string& name, const std::vector<std::string>& choices,
                                const std::string& meaning) {
  const std::string chosen = settings.choice(name, choices.front(), choices, meaning);
  return static_cast<Enumeration>(std::ranges::find(choices, chosen) - choices.begin());
}

// What the run has declared before its agent; with nothing declared, those of a built-in task seen in pixels.
Observed observed_in(const Settings& settings);
// Where the small preset of either Dreamer recipe departs from that for pixels, if the run observes only the state.
void replace_state_defaults(Settings& settings);

LayerStyle declare_style(Settings& settings, LayerStyle::Family family);
CodecConfig declare_codec(Settings& settings, const LayerStyle& style,
                          const Default<const char*>& channels = {"32,64,128,256", "16,32,64", "4,8"});
// Declares nothing unless the run observes the state.
StateCodecConfig declare_state_codec(Settings& settings, const LayerStyle& style);
TransitionConfig declare_transition(Settings& settings, const LayerStyle& style);
RssmConfig declare_rssm(Settings& settings, const LayerStyle& style);
Bins declare_bins(Settings& settings);
double declare_discount(Settings& settings);
// It is on for every task that is not built in, and otherwise as `usual` has it.
bool declare_continue_head(Settings& settings, const Default<bool>& usual);
OutcomeConfig declare_outcomes(Settings& settings, const LayerStyle& style);
KlBalance declare_kl_balance(Settings& settings);
double declare_image_scale(Settings& settings);
// The actor and the critic are as wide as `trunk`, that of the reward head.
ActorCriticConfig declare_actor_critic(Settings& settings, const MlpConfig& trunk, const Bins& bins);
int64_t declare_start_stride(Settings& settings);
OptimizerConfig declare_optimizer(Settings& settings, const std::string& name, const Default<double>& rate,
                                  double epsilon, const Default<int64_t>& warmup);
Adam::Config declare_adam(Settings& settings, const std::string& name, const Default<double>& rate, double epsilon,
                          double max_norm);

}  // namespace bricks
