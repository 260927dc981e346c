#include "envs/prompts.h"

#include <algorithm>
#include <map>

namespace bricks {
namespace {

std::string body_of(const std::string& task) { return task.substr(0, task.find('_')); }

}  // namespace

const std::vector<TaskPrompt>& task_prompts() {
  static const std::vector<TaskPrompt> prompts = {
      {.task = "walker_stand",
       .prompt = "standing up straight like a human",
       .paraphrases = {"standing upright", "a person standing still", "stand tall on both legs",
                       "get up and stay on your feet", "keeping an erect posture without moving",
                       "balancing in place on two feet", "a figure that stands straight and motionless",
                       "rise from the floor and hold still", "stay standing where you are", "stand up"},
       .expert = 970,
       .random = 150,
       .measured_random = 136.1},
      {.task = "walker_walk",
       .prompt = "walk fast clean like a human",
       .paraphrases = {"walking forward", "a person walking at a steady pace", "walk briskly on two legs",
                       "take one step after another", "strolling ahead upright", "going for a walk",
                       "a figure that marches along evenly", "move forward at walking speed",
                       "stepping along without hurrying", "walk"},
       .expert = 960,
       .random = 45,
       .measured_random = 40.5},
      {.task = "walker_run",
       .prompt = "run fast clean like a human",
       .paraphrases = {"running forward", "a person sprinting", "run as fast as you can on two legs",
                       "dashing ahead with long strides", "racing along at top speed", "going for a fast run",
                       "a figure that runs very quickly", "sprint forward upright", "rushing ahead like an athlete",
                       "run"},
       .expert = 770,
       .random = 30,
       .measured_random = 25.0},
      {.task = "stickman_stand",
       .prompt = "standing like a human",
       .paraphrases = {"standing upright", "a stick figure standing still", "stand tall with your head up",
                       "get up and stay on your feet", "a robot that stands without moving",
                       "balancing in place on two feet", "keeping an erect posture",
                       "rise from the floor and hold still", "stay standing where you are", "stand up"},
       .expert = 970,
       .random = 70,
       .measured_random = 78.2},
      {.task = "stickman_walk",
       .prompt = "robot walk fast clean like a human",
       .paraphrases = {"walking forward", "a stick figure walking at a steady pace", "a robot that walks briskly",
                       "take one step after another", "strolling ahead upright", "going for a walk",
                       "marching along evenly", "move forward at walking speed", "stepping along without hurrying",
                       "walk"},
       .expert = 960,
       .random = 35,
       .measured_random = 42.7},
      {.task = "stickman_run",
       .prompt = "robot run fast clean like a human",
       .paraphrases = {"running forward", "a stick figure sprinting", "a robot that runs very quickly",
                       "dashing ahead with long strides", "racing along at top speed", "going for a fast run",
                       "run as fast as you can", "sprint forward upright", "rushing ahead like an athlete", "run"},
       .expert = 830,
       .random = 25,
       .measured_random = 24.5},
      {.task = "quadruped_stand",
       .prompt = "spider standing",
       .paraphrases = {"standing on four legs", "a four-legged robot standing still", "turn the right way up and stay",
                       "a spider resting on its feet", "keep your back level and do not move",
                       "get onto your legs and hold still", "a crawler that stays upright in one place",
                       "balancing on all fours", "stay standing where you are", "stand up"},
       .expert = 990,
       .random = 15,
       .measured_random = 214.9},
      {.task = "quadruped_walk",
       .prompt = "walking fast clean like a quadruped spider",
       .paraphrases = {"walking on four legs", "a four-legged robot walking at a steady pace",
                       "a spider crawling forward", "take small even steps on all fours", "creeping ahead upright",
                       "a crawler that ambles along", "move forward at walking speed",
                       "stepping along without hurrying", "going for a walk like an insect", "walk"},
       .expert = 960,
       .random = 10,
       .measured_random = 108.9},
      {.task = "quadruped_run",
       .prompt = "running fast clean like a quadruped spider",
       .paraphrases = {"running on four legs", "a four-legged robot sprinting", "a spider scurrying forward quickly",
                       "dashing ahead on all fours", "racing along at top speed", "a crawler that runs very quickly",
                       "run as fast as you can", "bounding forward with rapid steps", "rushing ahead like an insect",
                       "run"},
       .expert = 930,
       .random = 10,
       .measured_random = 107.7},
      {.task = "cheetah_run",
       .prompt = "running like a quadruped",
       .paraphrases = {"a cheetah running", "galloping forward", "an animal sprinting on all fours",
                       "a big cat that dashes ahead", "racing along at top speed", "bounding forward with long leaps",
                       "run as fast as you can", "a dog running quickly", "rushing ahead like a horse", "run"},
       .expert = 890,
       .random = 9,
       .measured_random = 6.3},
  };
  return prompts;
}

const TaskPrompt* find_prompt(const std::string& task) {
  const auto found = std::ranges::find(task_prompts(), task, &TaskPrompt::task);
  return found == task_prompts().end() ? nullptr : &*found;
}

std::vector<TaskPrompt> body_prompts(const std::string& task) {
  std::vector<TaskPrompt> prompts;
  if (find_prompt(task) == nullptr) return prompts;
  for (const TaskPrompt& other : task_prompts()) {
    if (body_of(other.task) == body_of(task)) prompts.push_back(other);
  }
  return prompts;
}

std::string exploration_prompt(const std::string& task) {
  static const std::map<std::string, std::string> by_body = {{"walker", "doing backflips"},
                                                             {"stickman", "doing flips like a human"},
                                                             {"quadruped", "doing flips like a human"},
                                                             {"cheetah", "running like a quadruped"}};
  return find_prompt(task) == nullptr ? "" : by_body.at(body_of(task));
}

NormalisedScore normalised_score(const TaskPrompt& task, double episode_return) {
  auto above = [&](double random) { return (episode_return - random) / (task.expert - random); };
  return {.paper = above(task.random), .measured = above(task.measured_random)};
}

}  // namespace bricks
