#pragma once

#include "rl/run_config.h"

namespace bricks {

// What tells one run from another. `sweep` names folders by it, and `report` groups runs by it.

inline constexpr const char* kSourcePath = "transfer.source";
inline constexpr const char* kSourceTask = "transfer.source_task";

SettingTexts resolved_settings(const RunConfig& config);  // All of them, each value in one fixed spelling.
SettingTexts chosen_settings(const RunConfig& config);    // Those that are not at their defaults.

bool is_incidental(const std::string& setting);   // It says where and how a run is carried out, and not what it learns.
bool names_variant(const std::string& setting);   // It is not incidental, and not the agent, a task or the seed.
bool is_task_option(const std::string& setting);  // Only a Gymnasium task or a user's model has it.

}  // namespace bricks
