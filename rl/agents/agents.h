#pragma once

#include "rl/agent.h"

namespace bricks {

// Adds a program's own agent to agent_kinds(). Call it before the first run is configured. Throws Error if the name is
// taken.
void register_agent(AgentKind kind);

// For an agent that is constructed from `configs`, the spaces and the seed.
template <class Made, class... Configs>
AgentFactory factory_of(const Configs&... configs) {
  return [=](const Spaces& spaces, int64_t seed) { return std::make_unique<Made>(configs..., spaces, seed); };
}

// Each is an AgentKind::configure, in the file of its name. To add an agent, list it here and in registry.cpp.
AgentFactory configure_bricks_wm(Settings& settings);
AgentFactory configure_dlpwm(Settings& settings);
AgentFactory configure_dreamer(Settings& settings);
AgentFactory configure_dreamer2024(Settings& settings);
AgentFactory configure_plan2explore(Settings& settings);
AgentFactory configure_tdmpc2(Settings& settings);
// These three are in prompted_settings.cpp.
AgentFactory configure_genrl(Settings& settings);
AgentFactory configure_modular(Settings& settings);
AgentFactory configure_wm_clip(Settings& settings);

}  // namespace bricks
