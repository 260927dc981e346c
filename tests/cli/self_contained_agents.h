#pragma once

#include <set>

#include "rl/agent.h"

namespace bricks {

// Every agent that trains without recorded episodes or a pretrained encoder.
inline std::vector<std::string> self_contained_agents() {
  const std::set<std::string> others{"modular", "genrl", "wm-clip"};
  std::vector<std::string> names;
  for (const AgentKind& kind : agent_kinds()) {
    if (!others.contains(kind.name)) names.push_back(kind.name);
  }
  return names;
}

}  // namespace bricks
