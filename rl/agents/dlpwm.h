#pragma once

#include "rl/agents/dreamer.h"
#include "wm/particles/model.h"

namespace bricks {

struct DlpwmConfig {
  ParticleModelConfig model;
  DreamerConfig training;
  bool reanchor = false;  // Acting finds the particles anew in the last frames, rather than following them all along.
};

DlpwmConfig declare_dlpwm(Settings& settings);

}  // namespace bricks
