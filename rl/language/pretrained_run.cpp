#include "rl/language/pretrained_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "envs/prompts.h"
#include "rl/checkpoint.h"
#include "rl/rows.h"

namespace bricks {
namespace {

const std::string kActionWeights = "world/rssm/core/input/weight";  // [stochastic state + actions, hidden]

// What belongs to one run, or to its machine.
bool is_own(const std::string& setting) {
  constexpr std::array kNames{"from",   "adapter",   "stage",   "offline.updates",     "steps",
                              "device", "precision", "threads", "eval.final_episodes", "data.memory"};
  return std::ranges::count(kNames, setting) > 0;
}

bool is_of_stage_one(const std::string& setting) {
  constexpr std::array kPrefixes{"world_model.", "encoder.episodes", "fusion.clip_dropout", "fusion.random_routes",
                                 "loss.language"};
  return std::ranges::any_of(kPrefixes, [&](const char* prefix) { return setting.starts_with(prefix); });
}

// What gives the weights their meaning without showing in their shapes.
bool is_fixed(const std::string& setting) {
  constexpr std::array kNames{"agent", "preset", "frame_size", "action_repeat", "encoder", "encoder.text"};
  return std::ranges::count(kNames, setting) > 0;
}

bool is_another_body(const std::string& task, const std::string& source_task) {
  const std::vector<TaskPrompt> own = body_prompts(task), other = body_prompts(source_task);
  return !own.empty() && !other.empty() && own.front().task != other.front().task;
}

void expect_stage_one(const SettingTexts& source, const std::string& folder) {
  if (!source.contains("stage")) {
    throw InputError(fmt::format("--from needs a run of modular, genrl or wm-clip, and {} is not one.", folder));
  }
  if (source.at("stage") != "1") {
    throw InputError(
        fmt::format("{} is a behaviour, not a run of stage 1; use its source, {}.", folder, source.at("from")));
  }
}

}  // namespace

SettingTexts inherited_settings(const SettingTexts& source, SettingTexts given) {
  expect_stage_one(source, given["from"]);
  given["from"] = std::filesystem::absolute(given["from"]).lexically_normal().string();
  const std::string task = given.try_emplace("task", source.at("task")).first->second;
  const std::string adapter = given.try_emplace("adapter", "none").first->second;
  if (adapter == "none" && is_another_body(task, source.at("task"))) {
    throw InputError(
        fmt::format("The source has the body of {}, not of {}; add --adapter retrain and that body's --data.",
                    source.at("task"), task));
  }
  if (adapter == "literal") {
    given["adapter.actions"] = std::to_string(RunConfig(source).environment_factory(0)->spec().action_size);
  }
  if (adapter != "retrain" && given["prompt"].empty()) {
    const TaskPrompt* known = find_prompt(task);
    if (known == nullptr) throw InputError(fmt::format("{} has no prompt of its own; give one with --prompt.", task));
    given["prompt"] = known->prompt;
  }

  const bool is_data_free = given.contains("starts") && given["starts"] == "invented";
  for (const auto& [name, value] : source) {
    if (is_own(name) || (adapter != "retrain" && is_of_stage_one(name))) continue;
    if (name == "data" && (adapter != "none" || is_data_free)) continue;
    if (given.try_emplace(name, value).first->second != value && is_fixed(name)) {
      throw InputError(fmt::format("The source has {} {}, which its model depends on; leave out --{} {}.", name, value,
                                   name, given[name]));
    }
  }
  return given;
}

PretrainedRun::PretrainedRun(const RunFolder& folder) {
  folder.expect_run();
  settings_ = read_settings(folder.config());
  expect_stage_one(settings_, folder.path.string());
  arrays_ = read_checkpoint(folder.checkpoint()).arrays;
  std::erase_if(arrays_, [](const auto& entry) { return entry.first.starts_with("optimizer/"); });
}

int64_t PretrainedRun::updates() const { return saved_array(arrays_, "updates", DType::i32, {}).as<int32_t>()[0]; }

Lexicon PretrainedRun::lexicon() const {
  Settings declared(parse_preset(settings_.at("preset")), settings_);
  return {declare_grounding(declared), saved_lexicon(arrays_)};
}

void PretrainedRun::hand_over(const PromptedAgent& agent) const {
  NamedVariables heirs = agent.variables();
  std::erase_if(heirs, [](const auto& entry) {
    return !entry.first.starts_with("world/") || entry.first.starts_with("world/adapter/");
  });
  if (agent.config().stage == TrainingStage::behaviour) return write_variables(heirs, arrays_);

  const Variable mixed = heirs.extract(kActionWeights).mapped();
  write_variables(heirs, arrays_);
  mixed.write_rows(0, array_rows(arrays_.at(kActionWeights), 0, agent.config().model.transition.core.size.stoch()));
}

}  // namespace bricks
