#include "rl/transfer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "rl/agents/bricks_wm.h"
#include "rl/checkpoint.h"
#include "rl/run_config.h"
#include "rl/run_folder.h"
#include "tensor/io/embedded.h"
#include "tensor/io/safetensors.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

const std::string kWorld = "world/", kSettingKey = "setting.", kFormatKey = "background_format", kFormat = "1";

bool is_handed_on(const std::string& setting) {
  return is_architecture(setting) || setting == "loss.interface" || setting == "preset";
}

bool is_inherited(const std::string& key, const Reuse& reuse) {
  return key.starts_with(kWorld) && reuse.part_of(key.substr(kWorld.size())).inherited;
}

Background read_run(const RunFolder& folder) {
  folder.expect_run();
  SettingTexts settings = read_settings(folder.config());
  Checkpoint checkpoint = read_checkpoint(folder.checkpoint());
  Background background{folder.path, settings["agent"], settings["task"], checkpoint.step(), {}, {}};
  for (const auto& [name, text] : settings) {
    if (background.agent == kBricksAgent ? is_handed_on(name) : name == "preset") background.settings[name] = text;
  }
  std::erase_if(checkpoint.arrays, [](const auto& entry) { return !is_inherited(entry.first, {}); });
  background.weights = std::move(checkpoint.arrays);
  return background;
}

Background read_exported(const fs::path& path) {
  Safetensors file = read_safetensors(path);
  if (!file.metadata.contains(kFormatKey)) {
    throw InputError(fmt::format(
        "{} is not a background: it lacks '{}'. Give a run's folder, or a file from `bricks export DIR --background`.",
        path.string(), kFormatKey));
  }
  if (file.metadata[kFormatKey] != kFormat) {
    throw InputError(fmt::format("{} has format {}, and this build reads format {}; export it again from its run.",
                                 path.string(), file.metadata[kFormatKey], kFormat));
  }
  Background background{path, file.metadata["agent"], file.metadata["task"], 0, {}, std::move(file.arrays)};
  const std::string& step = file.metadata["step"];
  std::from_chars(step.data(), step.data() + step.size(), background.step);
  for (const auto& [key, text] : file.metadata) {
    if (!key.starts_with(kSettingKey)) continue;
    const std::string name = key.substr(kSettingKey.size());
    if (is_handed_on(name)) background.settings[name] = text;
  }
  return background;
}

void expect_match(const Background& background, const std::string& key, const Variable& variable) {
  const auto refuse = [&](const std::string& held, const std::string& remedy) {
    throw InputError(fmt::format(
        "The source {} has {} for '{}' where {}{} is needed; {}.", background.path.string(), held, key,
        to_string(variable.dtype()), to_string(variable.shape()),
        background.agent == kBricksAgent
            ? remedy
            : fmt::format("it is of agent \"{}\", and only {} has a background", background.agent, kBricksAgent)));
  };
  const auto found = background.weights.find(key);
  if (found == background.weights.end()) refuse("nothing", "keep the source's settings, or use an intact source");
  const Array& array = found->second;
  const std::string held = to_string(array.dtype()) + to_string(array.shape());
  if (array.dtype() != variable.dtype() || array.shape() != variable.shape()) {
    refuse(held, "keep the source's preset and sizes, or use an intact source");
  }
  if (!std::ranges::all_of(array.as<float>(), [](float value) { return std::isfinite(value); })) {
    refuse(held + " with a NaN or an infinity", "use an intact source");
  }
}

}  // namespace

bool is_architecture(const std::string& setting) {
  if (setting == "heads.continue") return false;  // Whether episodes can end early is up to each task.
  constexpr std::array kPrefixes{"frame_size", "action_repeat", "norm_epsilon", "encoder.",
                                 "slots.",     "rssm.",         "interface.",   "agent_layer.",
                                 "heads.",     "bins.",         "actor.layers", "critic.layers"};
  return std::ranges::any_of(kPrefixes, [&](const char* prefix) { return setting.starts_with(prefix); });
}

Background read_background(const fs::path& source) {
  std::error_code problem;
  const fs::file_status status = fs::status(source, problem);
  if (problem) {
    throw InputError(fmt::format("Cannot read the source {}: {}. Give a run folder or a background file.",
                                 source.string(), problem.message()));
  }
  return fs::is_directory(status) ? read_run(RunFolder{source}) : read_exported(source);
}

void write_background(const fs::path& path, const Background& background) {
  std::map<std::string, std::string> metadata{{kFormatKey, kFormat},
                                              {"agent", background.agent},
                                              {"task", background.task},
                                              {"step", std::to_string(background.step)},
                                              {"commit", std::string(build_commit())}};
  add_all(metadata, background.settings, kSettingKey);
  write_safetensors(path, background.weights, metadata);
}

SettingTexts transfer_settings(const Background& background, SettingTexts given) {
  if (given.try_emplace("agent", kBricksAgent).first->second != kBricksAgent) {
    throw InputError(
        fmt::format("Only {} can reuse a background; leave out --agent {}.", kBricksAgent, given["agent"]));
  }
  given["transfer.source"] = fs::absolute(background.path).lexically_normal().string();
  given["transfer.source_task"] = background.task;

  // Whoever names another preset asks for its sizes, and must not silently get the source's.
  SettingTexts handed_on = background.settings;
  const bool other_preset = given.contains("preset") && given["preset"] != handed_on["preset"];
  const SettingTexts ablated = ablation_defaults(given.contains("ablation") ? given["ablation"] : "none");
  std::erase_if(handed_on, [&](const auto& entry) {
    return ablated.contains(entry.first) || (other_preset && is_architecture(entry.first));
  });
  given.merge(handed_on);
  return given;
}

void inherit(const Background& background, const Agent& agent) {
  const Reuse reuse = bricks_model(agent).config().reuse.value();
  NamedVariables heirs = agent.variables();
  std::erase_if(heirs, [&](const auto& entry) { return !is_inherited(entry.first, reuse); });
  for (const auto& [key, variable] : heirs) expect_match(background, key, variable);
  for (const auto& [key, array] : background.weights) {
    if (!is_inherited(key, reuse) || heirs.contains(key)) continue;
    throw InputError(fmt::format("The source {} has {}{} for '{}' where nothing is needed; keep the source's settings.",
                                 background.path.string(), to_string(array.dtype()), to_string(array.shape()), key));
  }
  write_variables(heirs, background.weights);
}

std::vector<PartAccount> account_for_parts(const Agent& agent) {
  const Reuse reuse = bricks_model(agent).config().reuse.value();
  std::map<std::string, int64_t> counts;
  for (const auto& [key, variable] : agent.variables()) {
    if (key.starts_with(kWorld))
      counts[reuse.part_of(key.substr(kWorld.size())).name] += element_count(variable.shape());
  }
  std::vector<PartAccount> accounts;
  int64_t other_trained = agent.parameter_count();
  for (const ReusedPart& part : reuse.parts()) {
    accounts.push_back({part.name, part.inherited, part.frozen, counts[part.name]});
    if (!part.frozen) other_trained -= counts[part.name];
  }
  accounts.push_back({.name = "actor and critic", .parameters = other_trained});
  return accounts;
}

}  // namespace bricks
