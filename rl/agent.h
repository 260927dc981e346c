#pragma once

#include <functional>
#include <memory>

#include "rl/settings.h"
#include "tensor/compile.h"
#include "tensor/random.h"
#include "tensor/variable.h"
#include "wm/batch.h"
#include "wm/spaces.h"

namespace bricks {

class Dataset;
class Optimizer;
class Scope;
class Store;

// Something that an agent keeps with each row of the replay. Rows that the agent did not act on hold zeros.
struct StoredField {
  DType dtype = DType::f32;
  Shape shape;  // Of one row.
  // Only Agent::study() gives it values. Decisions, updates and checkpoints then leave it out.
  bool is_fixed = false;
};

// What an agent needs from the replay.
struct ReplayLayout {
  std::map<std::string, StoredField> stored;
  // Rows that a window holds in front of the `length` trained ones, to supply a stored state. With none, the agent
  // itself treats row 0 as the first of an episode.
  int64_t context_rows = 0;
  // The trained rows all come from one episode. The context rows then supply the frames before them, and repeat the
  // episode's first row where it has no earlier ones.
  bool within_episodes = false;
  Observed observed = Observed::pixels;  // The replay holds this alone, and act() is given the same.
  // With within_episodes, the trained rows begin at a row of the episode that is a multiple of this.
  int64_t alignment = 1;
  bool is_read = true;  // If not, updates ignore their batch, and so need no episodes at all.
};

// Gives [rows, ...] of the stored fields for a file of a data set, by its index. A field that it omits holds zeros.
using Annotator = std::function<NamedArrays(size_t file_index)>;

enum class Mode : bool { explore, evaluate };

// Offline updates come first, on recorded episodes alone.
enum class Phase : bool { offline, online };

// One step of acting in N environments. Tensors are lazy, so a part that is not used costs nothing.
struct Decision {
  Tensor action;        // [N, A], within -1..1, or one-hot.
  NamedTensors state;   // For the next call. It remembers the action.
  NamedTensors stored;  // [N, ...]: ReplayLayout::stored, for the row of this frame.
  Tensor mask;          // [N, H, W] in 0..1: where the agent sees its body. Undefined if it has no such notion.
};

// What one update reports. As in Decision, an unused part costs nothing.
struct Update {
  NamedTensors metrics;  // f32 scalars: "loss/image", "stat/grad_norm/actor", ...
  NamedTensors stored;   // [length, B, ...]: fresh values of ReplayLayout::stored for the trained rows.
  NamedTensors traces;   // Intermediate values ("trace/deter") and gradients ("grad/" and the parameter's key).
};

// An agent builds lazy tensors and assigns its variables; whoever calls it compiles the result. Its variables live on
// the device that was current when it was made.
class Agent {
 public:
  explicit Agent(int64_t seed);
  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;
  virtual ~Agent();

  // Learns from one batch and counts the update.
  Update update(const Batch& batch, const RandomKey& key, Phase phase = Phase::online);

  // The state to pass to the first act(), with is_first set, even in mid-episode. Each array is f32 [environments,
  // ...].
  virtual NamedArrays initial_state(int64_t environments) const = 0;
  // is_first: [N].
  virtual Decision act(const NamedTensors& state, const Percept& seen, const Tensor& is_first, const RandomKey& key,
                       Mode mode) const = 0;

  // Sees the first `context` frames, then follows the recorded actions blind. Gives pictures [T, B, H, W, 3] in 0..1:
  // "prediction", and "mask", "agent" and "background" if the model has layers. Empty if it has no decoder.
  virtual NamedTensors predict(const Batch& batch, int64_t context, const RandomKey& key) const = 0;

  virtual ReplayLayout replay_layout() const { return {}; }
  // Is shown the recorded episodes before they are loaded, and on a resume the checkpoint that will be restored. It may
  // write the agent's variables. The data set outlives the annotator, which may be asked for a file more than once.
  virtual Annotator study(const Dataset&, const NamedArrays& /*saved*/) { return {}; }

  // All that an exact resume needs, by checkpoint key: weights, optimiser moments, running statistics and counters.
  const std::map<std::string, Variable>& variables() const;
  int64_t parameter_count() const;                      // Of trained weights.
  const Variable& updates() const { return updates_; }  // An i32 scalar: how many updates are complete.

 protected:
  Store& store() const { return *store_; }
  Scope world_scope() const;
  Scope optimizer_scope(const std::string& name) const;

  // One step of `optimizer`, reported in `update` under `name`.
  static void descend(const Optimizer& optimizer, const Tensor& loss, const std::string& name, Update& update);

 private:
  virtual Update learn(const Batch& batch, const RandomKey& key) = 0;
  // An agent that leaves its policy alone until it can act overrides this.
  virtual Update learn_offline(const Batch& batch, const RandomKey& key) { return learn(batch, key); }

  std::unique_ptr<Store> store_;
  Variable updates_;
};

// Throws InputError if the settings do not suit the spaces.
using AgentFactory = std::function<std::unique_ptr<Agent>(const Spaces& spaces, int64_t seed)>;

struct AgentKind {
  std::string name, description;
  // Declares the agent's settings and allocates nothing. Call it before declaring the training loop's, since it may
  // replace the defaults of frame_size, batch, length, envs, steps, prefill (both in simulator steps), pretrain and
  // offline.updates (updates; without --data its default is 0) and train_ratio (replayed rows per agent step).
  AgentFactory (*configure)(Settings& settings);
  // Every agent takes pixels and continuous actions. A run that needs more than its agent takes is refused.
  bool takes_state = false, takes_both = false, takes_discrete = false;
};

const std::vector<AgentKind>& agent_kinds();           // The default comes first.
const AgentKind& find_agent(const std::string& name);  // Throws InputError, suggesting the nearest name.

// How a compiled training step gets its batch, and what it returns.
struct TrainingStep {
  NamedArrays examples;  // Of the step's arguments, such as the replay rows to gather.
  std::function<Batch(const NamedTensors& arguments)> batch;
  // Runs inside the trace, so it may assign variables too, such as running sums of the metrics.
  std::function<NamedTensors(const Update& update, const NamedTensors& arguments)> results =
      [](const Update& update, const NamedTensors&) { return update.metrics; };
  Phase phase = Phase::online;
};

// One whole update as one compiled step. Each run draws its noise from `key` and the agent's count of updates.
Compiled compile_training_step(Agent& agent, const RandomKey& key, const TrainingStep& step);

}  // namespace bricks
