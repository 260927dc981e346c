#pragma once

#include "rl/run_config.h"
#include "rl/run_folder.h"

namespace bricks {

// False of the first of two stages, which trains a world model alone: its returns say nothing about it.
bool has_policy(const SettingTexts& resolved);

// Writes the folder's report.html from its metrics.jsonl and the pictures of an Evaluation, which may be empty.
void write_run_report(const RunFolder& folder, const RunConfig& config, const NamedArrays& pictures);

}  // namespace bricks
