// Times a step of each agent's exported policy for Walker, on one thread: `policy [AGENT...]`.

#include <fmt/core.h>

#include <ctime>

#include "rl/exported_policy.h"
#include "rl/run_config.h"

namespace bricks {
namespace {

void time_policy(const std::string& agent, const std::string& preset) {
  const RunConfig config({{"agent", agent}, {"preset", preset}});
  const auto environment = config.environment_factory(0);
  const Safetensors content = export_policy(*config.make_agent(environment->spec()), environment->spec(), 0);
  size_t bytes = 0;
  for (const auto& [name, array] : content.arrays) bytes += array.bytes().size();

  ExportedPolicy policy(content, 1);
  const TimeStep seen = environment->reset();
  std::vector<double> times;  // Of the processor, which other programs disturb less than the clock.
  for (double total = 0; total < 300; total += times.back()) {
    const std::clock_t start = std::clock();
    policy.act({seen.frame.as<uint8_t>(), seen.state.as<float>()});
    times.push_back(1e3 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
  }
  std::ranges::sort(times);
  fmt::print("{:<14}{:<7}{:>8.2f} MB{:>9.2f} ms\n", agent, preset, static_cast<double>(bytes) / 1e6,
             times[times.size() / 2]);
}

}  // namespace
}  // namespace bricks

int main(int count, char** words) {
  for (const bricks::AgentKind& kind : bricks::agent_kinds()) {
    if (count > 1 && std::count(words + 1, words + count, kind.name) == 0) continue;
    for (const char* preset : {"small", "full"}) bricks::time_policy(kind.name, preset);
  }
}
