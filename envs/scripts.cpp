#include "envs/scripts.h"

#include <fmt/core.h>

#include <algorithm>

#include "envs/scenes/demonstrator.h"
#include "envs/scenes/lift.h"

namespace bricks {
namespace {

Script random_script(const EnvironmentSpec& spec, RandomStream random) {
  return [=](const TimeStep&) mutable {
    std::vector<float> action(spec.action_size);
    if (spec.discrete) {
      action[random.bits() % action.size()] = 1;
    } else {
      for (float& value : action) value = static_cast<float>(random.uniform(-1, 1));
    }
    return action;
  };
}

Script clean_script(const EnvironmentSpec& spec, RandomStream random) { return demonstrator(spec, random); }

// A clean demonstration mostly shows an object being held. Of these episodes 60% are noisy, 20% also aim badly, and 20%
// are random; and half of the scripted ones keep letting go.
Script mixed_script(const EnvironmentSpec& spec, RandomStream random) {
  const double kind = random.uniform(0, 1);
  if (kind >= 0.8) return random_script(spec, random);
  const DemonstratorStyle style{
      .noise = random.uniform(0, 0.5), .grasp_error = kind >= 0.6 ? 0.03 : 0, .lets_go = random.uniform(0, 1) < 0.5};
  return demonstrator(spec, random, style);
}

}  // namespace

std::vector<std::string> script_names() { return {"demonstrator", "mixture", "random"}; }

bool has_demonstrator(const std::string& task) { return std::ranges::count(lift_tasks(), task, &Task::name) > 0; }

ScriptFactory find_script(const std::string& name, const std::string& task) {
  if (name == "random") return random_script;
  if (has_demonstrator(task)) {
    if (name == "demonstrator") return clean_script;
    if (name == "mixture") return mixed_script;
  }
  throw InputError(fmt::format("{} has no policy {:?}; use random, or a trained run.", task, name));
}

}  // namespace bricks
