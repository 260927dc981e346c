#pragma once

#include "envs/random.h"

namespace bricks {

// What a run draws random numbers for. Each use has its own stream, so that none disturbs another.
enum class Stream : uint8_t {
  replay,
  prefill,
  acting,
  updating,
  environments,
  evaluation,
  example,
  analysis,
  offline,
  collecting,
  streaming
};

// Counter-based random numbers on the host. They depend on the three arguments alone, so a checkpoint needs to hold
// only counters.
class Draws : public RandomStream {
 public:
  Draws(int64_t seed, Stream stream, int64_t counter) {
    for (const int64_t part : {seed, static_cast<int64_t>(stream), counter}) state = bits() + part;
    state = bits();
  }

  int64_t below(int64_t bound) { return static_cast<int64_t>(bits() % bound); }
  int32_t seed() { return static_cast<int32_t>(bits() >> 33); }  // For a RandomKey.
};

}  // namespace bricks
