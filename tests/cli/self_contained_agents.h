#pragma once

#include <set>

#include "rl/agent.h"

namespace bricks {

// tests/cli/workplace.h has what these need.
inline const std::set<std::string> kPromptedAgents{"modular", "genrl", "wm-clip"};

// Every agent that trains without recorded episodes or a pretrained encoder.
inline std::vector<std::string> self_contained_agents() {
  std::vector<std::string> names;
  for (const AgentKind& kind : agent_kinds()) {
    if (!kPromptedAgents.contains(kind.name)) names.push_back(kind.name);
  }
  return names;
}

}  // namespace bricks
