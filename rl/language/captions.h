#pragma once

#include "envs/prompts.h"
#include "rl/dataset.h"
#include "rl/language/grounding.h"

namespace bricks {

inline constexpr const char* kPromptsFile = "prompts.txt";
inline constexpr int64_t kMostCaptions = 2000;  // In one data set.

std::vector<std::string> captions_of(const TaskPrompt& task);  // Its prompt, then the paraphrases.

// What the episodes of a folder show.
struct Topic {
  std::vector<std::string> captions;  // The prompt, then its paraphrases. Empty if nothing is known.
  bool is_exploration = false;        // Then the captions steer the routers, and describe nothing.
};

// From the nearest folder between `file` and `root` that has a prompts.txt, or is a run, or is named after a task or
// after exploration. `task` tells the body.
Topic topic_of(const std::filesystem::path& file, const std::filesystem::path& root, const std::string& task);

// Each episode with its folder's captions. The last quarter of a task's folder counts as showing that task: a replay
// begins with failures. Only the last `embedded` episodes of each folder have `frames`, or all for 0.
std::vector<Footage> footage_of(const Dataset& dataset, const std::string& task, size_t embedded = 0);

}  // namespace bricks
