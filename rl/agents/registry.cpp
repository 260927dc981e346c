#include <algorithm>

#include "rl/agents/agents.h"
#include "tensor/error.h"

namespace bricks {
namespace {

std::vector<AgentKind>& registry() {
  static std::vector<AgentKind> kinds = {
      {"bricks-wm", "BRICKS-WM: separate models of the body and the background, joined by a narrow interface",
       configure_bricks_wm, /*takes_state=*/false, /*takes_both=*/false, /*takes_discrete=*/true},
      {"dreamer", "DreamerV3 as published in 2023, the base of BRICKS-WM", configure_dreamer, /*takes_state=*/true,
       /*takes_both=*/true, /*takes_discrete=*/true},
      {"dreamer2024", "DreamerV3 as revised in 2024, in sizes from 1m to 200m parameters", configure_dreamer2024,
       /*takes_state=*/true, /*takes_both=*/true, /*takes_discrete=*/true},
      {"tdmpc2", "TD-MPC2: plans in a latent model that has no decoder, from pixels or from state", configure_tdmpc2,
       /*takes_state=*/true},
      {"dlpwm", "DLPWM: a scene as particles with a position, size, depth, transparency and appearance",
       configure_dlpwm, /*takes_state=*/false, /*takes_both=*/false, /*takes_discrete=*/true},
      {"plan2explore", "Plan2Explore: ignores the task and seeks what it cannot predict, to collect varied episodes",
       configure_plan2explore, /*takes_state=*/true, /*takes_both=*/true, /*takes_discrete=*/true},
      {"modular", "ModularAgent: learns a task from a text prompt, with experts that fuse video and world model",
       configure_modular},
      {"genrl", "GenRL: follows the states that a prompt connects to, with no labels", configure_genrl},
      {"wm-clip", "WM-CLIP: is rewarded for imagined states whose embedding is near the prompt's", configure_wm_clip},
  };
  return kinds;
}

}  // namespace

const std::vector<AgentKind>& agent_kinds() { return registry(); }

void register_agent(AgentKind kind) {
  if (kind.name.empty() || kind.configure == nullptr) {
    throw Error("register_agent: give the agent a name and a configure function");
  }
  if (std::ranges::count(registry(), kind.name, &AgentKind::name) > 0) {
    throw Error("register_agent: there is an agent named " + kind.name + " already; choose another name");
  }
  registry().push_back(std::move(kind));
}

const AgentKind& find_agent(const std::string& name) {
  std::vector<std::string> names;
  for (const AgentKind& kind : agent_kinds()) {
    if (kind.name == name) return kind;
    names.push_back(kind.name);
  }
  throw_unknown_name("agent", name, names);
}

}  // namespace bricks
