#include "tensor/cuda/plan.h"

#if BRICKS_CUDA

#include <fmt/core.h>

#include <limits>
#include <utility>

#include "tensor/io/cache.h"

namespace bricks::gpu {
namespace {

constexpr int64_t kFlopsWorthTuning = 100'000'000;
constexpr int kTimedCandidates = 8;

// Memory to try things out in: from a spare region while that lasts, so that a first start needs no more than others.
class Sandbox {
 public:
  explicit Sandbox(Region spare) : spare_(spare) {}

  std::byte* take(int64_t bytes) {
    const auto rounded = static_cast<size_t>(divide_up(bytes, 256) * 256);
    if (rounded > spare_.bytes) return allocated_.emplace_back(Card::get().allocate(bytes)).get();
    return std::exchange(spare_, {spare_.address + rounded, spare_.bytes - rounded}).address;
  }

 private:
  Region spare_;
  std::vector<std::shared_ptr<std::byte>> allocated_;
};

// In a graph, as it will run: the host takes longer to enqueue a small product than the card to do it.
float milliseconds_of(const Plan& plan, const std::vector<void*>& operands, Sandbox sandbox) {
  constexpr int kRepeats = 3, kTrials = 3;
  Card& card = Card::get();

  Invocation invocation = {
      .operands = operands, .workspace = sandbox.take(plan.workspace_bytes), .stream = card.branch(0)};
  const Graph graph([&] {
    for (int i = 0; i < kRepeats; ++i) plan.enqueue(invocation);
  });
  std::vector<Event> marks;
  for (int trial = 0; trial <= kTrials; ++trial) {
    graph.launch();
    marks.emplace_back(card.stream(), CU_EVENT_DEFAULT);
  }
  card.synchronize();
  float least = std::numeric_limits<float>::infinity();
  for (int trial = 0; trial < kTrials; ++trial) {
    float elapsed = 0;
    driver().cuEventElapsedTime(&elapsed, marks[trial].get(), marks[trial + 1].get());
    least = std::min(least, elapsed);
  }
  return least;
}

int fastest(const Candidates& candidates, Region spare) {
  Sandbox sandbox(spare);
  std::vector<void*> operands;
  for (const int64_t bytes : candidates.operand_bytes) {
    std::byte* operand = sandbox.take(bytes);
    Card::get().fill(operand, bytes, 0x3c);  // About 0.01 in both types; zeros run unusually fast.
    operands.push_back(operand);
  }
  int best = 0;
  float best_time = std::numeric_limits<float>::infinity();
  for (int i = 0, timed = 0; i < candidates.count && timed < kTimedCandidates; ++i) {
    const auto plan = candidates.make(i);
    if (!plan) continue;
    ++timed;
    const float time = milliseconds_of(*plan, operands, sandbox);
    if (time >= 0.98f * best_time) continue;
    best = i;
    best_time = time;
  }
  return best;
}

}  // namespace

std::optional<Plan> choose(const Candidates& candidates, Region spare) {
  int first = 0;
  if (candidates.flops >= kFlopsWorthTuning && candidates.count > 1) {
    const Cache cache;
    const std::string key = fmt::format("{} on {}, {} ways\n", candidates.key, Card::get().name(), candidates.count);
    auto choice = cache.find(key);
    if (!choice) choice = cache.insert(key, std::to_string(fastest(candidates, spare)));
    if (choice) first = std::stoi(*choice);
  }
  for (int i = first; i < candidates.count; ++i) {
    if (auto plan = candidates.make(i)) return plan;
  }
  return std::nullopt;
}

}  // namespace bricks::gpu

#endif
