// Times a step of each agent's exported policy for Walker, on one thread and on all: `policy [AGENT...]`.

#include <fmt/core.h>

#include "rl/exported_policy.h"
#include "rl/run_config.h"
#include "rl/stopwatch.h"

namespace bricks {
namespace {

double median_milliseconds(ExportedPolicy policy, const TimeStep& seen) {
  std::vector<double> times;
  for (const Stopwatch whole; whole.seconds() < 0.5;) {
    const Stopwatch step;
    policy.act({seen.frame.as<uint8_t>(), seen.state.as<float>()});
    times.push_back(1e3 * step.seconds());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

void time_policy(const std::string& agent, const std::string& preset) {
  const RunConfig config({{"agent", agent}, {"preset", preset}});
  const auto environment = config.environment_factory(0);
  const Safetensors content = export_policy(*config.make_agent(environment->spec()), environment->spec(), 0);
  size_t bytes = 0;
  for (const auto& [name, array] : content.arrays) bytes += array.bytes().size();

  const TimeStep seen = environment->reset();
  fmt::print("{:<14}{:<7}{:>8.2f} MB", agent, preset, static_cast<double>(bytes) / 1e6);
  for (const int threads : {1, 0})
    fmt::print("{:>9.2f} ms", median_milliseconds(ExportedPolicy(content, threads), seen));
  fmt::print("\n");
}

}  // namespace
}  // namespace bricks

int main(int count, char** words) {
  for (const bricks::AgentKind& kind : bricks::agent_kinds()) {
    if (count > 1 && std::count(words + 1, words + count, kind.name) == 0) continue;
    for (const char* preset : {"small", "full"}) bricks::time_policy(kind.name, preset);
  }
}
