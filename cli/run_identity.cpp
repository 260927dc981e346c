#include "cli/run_identity.h"

#include <set>

namespace bricks {

SettingTexts resolved_settings(const RunConfig& config) {
  SettingTexts texts;
  for (const Setting& setting : config.settings.declared()) texts[setting.name] = to_string(setting.value);
  return texts;
}

SettingTexts chosen_settings(const RunConfig& config) {
  SettingTexts texts;
  for (const Setting& setting : config.settings.declared()) {
    if (setting.value != setting.default_value) texts[setting.name] = to_string(setting.value);
  }
  return texts;
}

bool is_incidental(const std::string& setting) {
  static const std::set<std::string> kNames{"device",      "threads",           "checkpoint.seconds",
                                            "log.every",   "offline.log_every", "data.memory",
                                            "gym.timeout", kSourcePath};
  return kNames.contains(setting);
}

bool names_variant(const std::string& setting) {
  static const std::set<std::string> kNamedApart{"agent", "task", "seed", kSourceTask};
  return !is_incidental(setting) && !kNamedApart.contains(setting);
}

bool is_task_option(const std::string& setting) {
  return setting == "time_limit" || setting.starts_with("gym.") || setting.starts_with("model.");
}

}  // namespace bricks
