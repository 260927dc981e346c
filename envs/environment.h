#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "tensor/array.h"

namespace bricks {

struct EnvironmentSpec {
  int frame_size = 0;         // Frames are frame_size x frame_size pixels; 0 if there are none.
  int action_size = 0;        // A
  int state_size = 0;         // S; 0 if there is no state vector.
  int episode_length = 0;     // The most calls of step() in an episode. A Runner ends the episode there.
  int action_repeat = 1;      // Simulator steps in one step().
  bool discrete = false;      // An action is one of A choices, given one-hot.
  bool can_terminate = true;  // If not, no step is terminal and every episode has episode_length steps.
  bool resumable = true;      // If not, or if save() gives nothing, a restored Runner starts a new episode.

  bool operator==(const EnvironmentSpec&) const = default;
};

struct TimeStep {
  Array frame = {};          // u8 [H, W, 3], top row first.
  Array state = {};          // f32 [S]
  float reward = 0;          // Earned on the way here, summed over the action repeat; 0 after a reset.
  bool is_first = false;     // Comes from reset().
  bool is_last = false;      // The episode is over, for any reason.
  bool is_terminal = false;  // Nothing more could have been earned. A time limit is not terminal.

  bool operator==(const TimeStep&) const = default;
};

// The truth about the N loose objects in a frame, for analysis. No agent sees it.
struct Objects {
  Array mask;      // u8 [H, W]: 1 + the index of the object at each pixel's centre, or 0.
  Array pixels;    // f32 [N, 2]: the row and column of each centre, hidden or not. The top left pixel is at (0, 0).
  Array position;  // f32 [N, 3]: each centre in the world, in metres.
  Array contact;   // bool [N]: whether the agent's body, such as a gripper, touches it.

  bool operator==(const Objects&) const = default;
};

// The choice that a one-hot action stands for.
inline int chosen_action(std::span<const float> action) {
  return static_cast<int>(std::max_element(action.begin(), action.end()) - action.begin());
}

// One simulated world. It needs only spec, reset and step. An object is used by one thread at a time, though not always
// by the same one.
class Environment {
 public:
  virtual ~Environment() = default;

  virtual EnvironmentSpec spec() const = 0;

  // Starts a new episode.
  virtual TimeStep reset() = 0;

  // action: [A], in [-1, 1] or one-hot. Needs an episode in progress.
  virtual TimeStep step(std::span<const float> action) = 0;

  // u8 [H, W]: 1 where the latest frame shows the agent's own body, 0 elsewhere. Empty if that is not known.
  virtual Array body_mask() { return {DType::u8, {0}}; }

  // As of the latest frame. Nothing, in a world without loose objects.
  virtual std::optional<Objects> objects() { return std::nullopt; }

  // All that the future depends on, random generator included: an environment that was made with the same settings and
  // restores this goes on bit for bit as this one would.
  virtual NamedArrays save() const { return {}; }
  virtual void restore(const NamedArrays& /*saved*/) {}
};

}  // namespace bricks
