#pragma once

#include <mutex>

#include "envs/environment.h"
#include "rl/draws.h"
#include "tensor/compile.h"
#include "tensor/io/safetensors.h"

namespace bricks {

class Agent;

// What a policy is shown on one step. A part that it does not read may be left out.
struct Sight {
  std::span<const uint8_t> frame = {};  // [frame_size, frame_size, 3]: red, green and blue, top row first.
  std::span<const float> state = {};    // [state_size]
};

// A file from `bricks export DIR --policy FILE`, acting on the CPU. The file holds the computation as well as the
// weights, so this needs neither the agent's code nor its task. Use an object from one thread at a time. A copy plays
// its own episode, and shares the weights: on several threads, copies take turns.
class ExportedPolicy {
 public:
  // Throws InputError, naming the file, unless it is an intact policy.
  explicit ExportedPolicy(const std::filesystem::path& path, int threads = 1);
  ExportedPolicy(Safetensors content, int threads);

  // Of the task that it was trained on, with frame_size or state_size 0 for a part that it does not read.
  const EnvironmentSpec& spec() const { return spec_; }

  // Begins an episode, as loading does. The same sights then give the same actions: those of `bricks eval`.
  void reset();
  // The action [action_size], within -1..1, or one-hot if spec().discrete. Throws InputError for a sight of the wrong
  // size or with a NaN, and then remembers nothing of it.
  std::vector<float> act(const Sight& sight);

 private:
  void load(Safetensors content, int threads);

  EnvironmentSpec spec_;
  int64_t seed_ = 0;
  Draws noise_{0, Stream::evaluation, 0};
  NamedArrays first_memory_, arguments_;  // The arguments include the memory, which goes from step to step.
  Compiled act_;
  std::shared_ptr<std::mutex> act_mutex_ = std::make_shared<std::mutex>();
};

// The content of a policy file: how `agent` acts in evaluation, with the weights that its actions depend on. `seed` is
// the run's, and `notes` join the metadata.
Safetensors export_policy(const Agent& agent, const EnvironmentSpec& spec, int64_t seed,
                          const std::map<std::string, std::string>& notes = {});

}  // namespace bricks
