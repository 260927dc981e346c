#pragma once

#include <string>
#include <vector>

namespace bricks {

// A task in words. The prompt and the expert's and the random policy's returns are the ModularAgent paper's.
struct TaskPrompt {
  std::string task, prompt;
  std::vector<std::string> paraphrases;  // Written by a language model. None equals the prompt.
  double expert = 0, random = 0;
  double measured_random = 0;  // The mean return of uniform actions here, from bench/random_returns.cpp.
};

const std::vector<TaskPrompt>& task_prompts();

// Null if the task has none.
const TaskPrompt* find_prompt(const std::string& task);

// Those of all the tasks of this task's body: stand, walk and run for "walker_walk". Empty for other bodies.
std::vector<TaskPrompt> body_prompts(const std::string& task);

// The paper's label for exploration episodes of this task's body, or "". The cheetah's equals its task's prompt.
std::string exploration_prompt(const std::string& task);

// 0 for a random policy and 1 for the expert, unclipped.
struct NormalisedScore {
  double paper = 0;     // By the paper's random return.
  double measured = 0;  // By ours.
};
NormalisedScore normalised_score(const TaskPrompt& task, double episode_return);

}  // namespace bricks
