#pragma once

#include "rl/dataset.h"
#include "rl/replay.h"
#include "rl/run_config.h"

namespace bricks {

// Bytes that a run needs.
struct MemoryBill {
  double model = 0;  // Weights and optimiser state.
  double replay = 0;
  double working = 0;     // Of the compiled steps.
  double checkpoint = 0;  // The copy that is being written. It alone is always on the host.

  double total() const { return model + replay + working + checkpoint; }
};

struct FreeMemory {
  double device = 0;
  std::optional<double> host;  // If that is another memory.

  static FreeMemory now();  // Of the current device.
};

MemoryBill bill_for(const Agent& agent, const ReplayConfig& replay, double working_bytes);

// A replay that is no deeper than the budget can fill, with as much of the data set as it may hold. Where that amount
// was left open, it is settled in `config`, so that a resumed run holds the same. Throws InputError if the replay is
// too small for an episode or too large for the memory.
ReplayConfig plan_replay(RunConfig& config, const EnvironmentSpec& spec, const Agent& agent, const Dataset& dataset,
                         const FreeMemory& free);

// Throws InputError, naming the setting to lower, unless the bill fits.
void expect_room(const ReplayConfig& replay, const MemoryBill& bill, const FreeMemory& free);

}  // namespace bricks
