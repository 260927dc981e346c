#pragma once

#include "rl/run_folder.h"
#include "rl/settings.h"

namespace bricks {

// A run folder, as a comparison sees it.
struct FoundRun {
  RunFolder folder;
  SettingTexts settings;               // Those of the run that it started from are here too: "from.batch".
  SettingTexts chosen;                 // Those that are not at their defaults.
  std::string source = {};             // The task of a transferred background, or the body that a model first learned.
  int earlier_runs = 0;                // Its source, and the sources of that.
  double hours = 0, source_hours = 0;  // Of training; NaN where unknown. The second is of all earlier runs.

  std::string setting(const std::string& name) const { return settings.contains(name) ? settings.at(name) : ""; }
  double number(const std::string& name) const { return std::strtod(setting(name).c_str(), nullptr); }
};

// Every run in or under the folders. Adds a note for each source that cannot be found.
std::vector<FoundRun> read_runs(const std::vector<std::filesystem::path>& folders, std::vector<std::string>& notes);

}  // namespace bricks
