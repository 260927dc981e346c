#pragma once

#include "envs/scripts.h"
#include "rl/rows.h"
#include "rl/run_config.h"

namespace bricks {

// Is handed each episode, on any thread and in any order. Where the world has loose objects, the rows also hold
// object_mask, object_pixels, object_position and object_contact (see Objects).
using EpisodeSink = std::function<void(int64_t number, const Rows& episode)>;

// These play episodes on all of the configured threads. The episodes depend on the seed but not on the threads, and
// their start states are none that training or evaluation meets.
void collect(const RunConfig& config, const ScriptFactory& make_script, int episodes, const EpisodeSink& sink);
// The agent acts as in evaluation, but for a share of random actions that falls evenly from `noise` in the first
// episode towards 0. Without them, a world model cannot tell what actions do.
void collect(const RunConfig& config, const Agent& agent, int episodes, const EpisodeSink& sink, double noise = 0);

}  // namespace bricks
