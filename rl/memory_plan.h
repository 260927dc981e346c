#pragma once

#include "rl/dataset.h"
#include "rl/replay.h"
#include "rl/run_config.h"

namespace bricks {

// Bytes that a run needs.
struct MemoryBill {
  double model = 0;  // Weights and optimiser state.
  double replay = 0;
  double working = 0;  // Of the compiled steps, those of evaluation included.
  // These two are on the host, whatever the device.
  double checkpoint = 0;  // The copy that is being written.
  double other = 0;       // Episodes that are being played, evaluated or written, and the program's own needs.

  double on_host() const { return checkpoint + other; }
  double total() const { return model + replay + working + on_host(); }
};

struct FreeMemory {
  double device = 0;
  std::optional<double> host;  // If that is another memory.

  // Of the current device. A checkpoint that has been read counts as free, since the bill has room for one.
  static FreeMemory now(const NamedArrays& checkpoint = {});
};

MemoryBill bill_for(const RunConfig& config, const Agent& agent, const ReplayConfig& replay, double working_bytes);

// A replay that is no deeper than the budget can fill, with as much of the data set as it may hold. Where that amount
// was left open, it is settled in `config`, so that a resumed run holds the same. Throws InputError if the replay is
// too small for an episode or too large for the memory.
ReplayConfig plan_replay(RunConfig& config, const EnvironmentSpec& spec, const Agent& agent, const Dataset& dataset,
                         const FreeMemory& free);

// Throws InputError, naming the setting to lower, unless the bill fits.
void expect_room(const ReplayConfig& replay, const MemoryBill& bill, const FreeMemory& free);

}  // namespace bricks
