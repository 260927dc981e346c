#include "rl/agents/bricks_wm.h"

#include <fmt/core.h>

#include "rl/agents/agents.h"
#include "rl/agents/dreamer.h"
#include "rl/agents/parts.h"

namespace bricks {
namespace {

const std::map<std::string, SettingTexts> kAblations = {
    {"none", {}},
    {"rbg", {{"transfer.core", "reinitialised"}}},
    {"random-core", {{"transfer.core", "random-frozen"}}},
    {"frozen-decoders", {{"transfer.decoders", "frozen"}}},
    {"no-interface", {{"loss.interface", "0"}}},
    {"no-mask", {{"loss.mask", "0"}}},
    {"literal-mask", {{"loss.mask", "1"}, {"loss.anchor", "0"}, {"agent_layer.bounded", "false"}}}};

bool is_transfer(const Settings& settings) { return settings.given("transfer.source").has_value(); }

[[noreturn]] void refuse_without_source(const std::string& option) {
  throw InputError(fmt::format("{0} needs a background to start from; use `bricks transfer SOURCE {0}`", option));
}

void declare_ablation(Settings& settings) {
  std::vector<std::string> names;
  names.reserve(kAblations.size());
  for (const auto& entry : kAblations) names.push_back(entry.first);
  const std::string name = settings.choice("ablation", "none", names, "A named change of defaults; see docs/reuse.md");
  for (const auto& [setting, text] : kAblations.at(name)) {
    if (setting.starts_with("transfer.") && !is_transfer(settings)) refuse_without_source("--ablation " + name);
  }
  settings.replace_defaults(kAblations.at(name));
}

// These settings exist only on a transfer's target.
std::optional<Reuse> declare_reuse(Settings& settings) {
  if (!is_transfer(settings)) {
    for (const std::string name : {"transfer.core", "transfer.decoders", "transfer.adapter_units"}) {
      if (const auto text = settings.given(name)) refuse_without_source(fmt::format("--{} {}", name, *text));
    }
    return std::nullopt;
  }
  settings.text("transfer.source", "", "The run folder or background file that this run started from");
  settings.text("transfer.source_task", "", "The task on which that background was learned");
  return Reuse{
      .core = declare_enumeration<Reuse::Core>(settings, "transfer.core", {"frozen", "reinitialised", "random-frozen"},
                                               "What becomes of the background's recurrent core"),
      .decoders = declare_enumeration<Reuse::Decoders>(settings, "transfer.decoders",
                                                       {"trained", "background-frozen", "frozen"},
                                                       "Whether the inherited decoders go on learning"),
      .adapter_units = settings.integer("transfer.adapter_units", Reuse().adapter_units, kCount,
                                        "Width of the interface's adapter")};
}

// A transfer's target starts with trained perception, so its opening phases are half as long.
int64_t declare_phase(Settings& settings, const std::string& name, const Default<int64_t>& from_scratch,
                      const std::string& meaning) {
  const int64_t updates = from_scratch.under(settings.preset());
  return settings.integer(name, is_transfer(settings) ? updates / 2 : updates, kUpdates, meaning);
}

SlotConfig declare_slots(Settings& settings, const LayerStyle& style) {
  return {.width = settings.integer("slots.width", {64, 64, 8}, kCount, "Width of the agent and background slots"),
          .hidden = settings.integer("slots.hidden", {128, 128, 16}, kCount, "Width of the MLP that refines them"),
          .iterations = settings.integer("slots.iterations", {3, 3, 2}, Range::between(1, 100), "Rounds of attention"),
          .style = style};
}

// Where the small preset departs from Dreamer's. At first the slots barely vary with the frame, and full-size steps
// flatten them for good; a ramp and a short memory of the first, large gradients get past that. Updates are what cost
// time, so each action is held twice as long: an imagined rollout then lasts long enough for a walker to get up.
void replace_small_defaults(Settings& settings) {
  if (settings.preset() != Preset::small) return;
  settings.replace_defaults({{"world_model.ramp", "300"},
                             {"world_model.beta2", "0.99"},
                             {"world_model.clip", "5"},
                             {"action_repeat", "4"},
                             {"discount", "0.98"},
                             {"actor.rate", "4e-4"},
                             {"critic.rate", "4e-4"},
                             {"actor.entropy", "5e-4"},
                             {"steps", "192000"},
                             {"prefill", "16000"},
                             {"eval.episodes", "2"}});
}

BricksModelConfig declare_model(Settings& settings) {
  replace_small_defaults(settings);
  const LayerStyle style = declare_style(settings, LayerStyle::Family::layer_norm);
  return {
      .codec = declare_codec(settings, style),
      .slots = declare_slots(settings, style),
      .rssm = declare_rssm(settings, style),
      .interface_trunk = {settings.integer("interface.units", {512, 128, 16}, kCount,
                                           "Width of the interface's layers"),
                          settings.integer("interface.layers", {2, 1}, kCount, "Hidden layers of the interface"),
                          style},
      .interface_width = settings.integer("interface.width", 4, kCount, "Dimensions that drive the background"),
      .outcomes = declare_outcomes(settings, style),
      .bounded_colour = settings.flag("agent_layer.bounded", true, "Keep the agent layer's colour within 0..1"),
      .kl = declare_kl_balance(settings),
      .image_scale = declare_image_scale(settings),
      .mask_scale = settings.number("loss.mask", 0.002, kScale, "Cost of a pixel of mask, times loss.image"),
      .anchor_scale = settings.number("loss.anchor", 0.1, kScale,
                                      "Early pull of the background to the median scene, times loss.image"),
      .interface_scale = settings.number("loss.interface", 0.01, kScale, "Scale of the interface's KL to N(0, I)"),
      .warmup = declare_phase(settings, "warmup.updates", {2000, 450, 4}, "Updates before the KL terms count"),
      .anchor_updates = declare_phase(settings, "warmup.anchor", {5000, 350, 2}, "Updates for which the anchor holds"),
      .reuse = declare_reuse(settings)};
}

}  // namespace

SettingTexts ablation_defaults(const std::string& name) {
  return kAblations.contains(name) ? kAblations.at(name) : SettingTexts();
}

const BricksModel& bricks_model(const Agent& agent) {
  return dynamic_cast<const BricksModel&>(dynamic_cast<const LatentAgent&>(agent).world());
}

// BRICKS-WM is Dreamer with another world model.
AgentFactory configure_bricks_wm(Settings& settings) {
  declare_ablation(settings);
  BricksModelConfig model = declare_model(settings);
  const bool images_only = settings.flag("warmup.images_only", false, "Also hold back the heads, actor and critic");
  DreamerConfig training = declare_dreamer_training(settings, model.outcomes.trunk, model.outcomes.bins);
  if (images_only) model.outcome_delay = training.behaviour_delay = model.warmup;
  return Dreamer::factory(world_model_factory<BricksModel>(model), training);
}

}  // namespace bricks
