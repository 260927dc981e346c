#pragma once

#include <string>
#include <vector>

#include "tensor/tensor.h"

namespace bricks {

// What an agent is shown: frames, the environment's state vector, or both.
enum class Observed : uint8_t { pixels, state, both };

inline bool has_frames(Observed observed) { return observed != Observed::state; }
inline bool has_state(Observed observed) { return observed != Observed::pixels; }

// Its keys in a row of an episode.
inline std::vector<std::string> keys_of(Observed observed) {
  if (observed == Observed::both) return {"image", "state"};
  return {has_frames(observed) ? "image" : "state"};
}

// What an environment shows and takes.
struct Spaces {
  int64_t frame_size = 0;  // Frames are square.
  int64_t actions = 0;
  int64_t state_size = 0;
  Observed observed = Observed::pixels;
  bool discrete = false;  // An action is one of `actions` choices, as a one-hot vector.
  std::string task = {};
};

// What N environments show at one moment. A part that is not observed is undefined.
struct Percept {
  Tensor image = {};  // u8 [N, H, W, 3]
  Tensor state = {};  // [N, S]
};

}  // namespace bricks
