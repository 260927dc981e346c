#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/profile.h"
#include "cli/random_replay.h"
#include "cli/report/chart.h"
#include "rl/learner.h"
#include "rl/policy.h"
#include "rl/progress.h"
#include "tensor/cpu/blas.h"

namespace bricks {
namespace {

constexpr double kUpdateSeconds = 3, kActSeconds = 0.3;
constexpr size_t kFewestRuns = 3;

// Sorted milliseconds of `count` runs, or else of as many as fit in `seconds`. Each is timed until the device is idle.
std::vector<double> time_runs(const std::function<void()>& run, std::optional<int> count, double seconds) {
  std::vector<double> times;
  const Stopwatch total;
  while (count ? std::ssize(times) < *count : times.size() < kFewestRuns || total.seconds() < seconds) {
    const Stopwatch one;
    run();
    current_device()->synchronize();
    times.push_back(1000 * one.seconds());
  }
  std::ranges::sort(times);
  return times;
}

double median(const std::vector<double>& sorted) {
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

// From a frame on the host to an action on the host.
double acting_milliseconds(const Agent& agent, const EnvironmentSpec& spec) {
  const Policy policy(agent, spec, 1, Mode::explore);
  Draws draws(0, Stream::example, 1);
  const Rows rows = random_rows(spec, 1, false, draws);
  policy.act(rows, true, 0);
  return median(time_runs([&] { policy.act(rows, false, draws.seed()); }, std::nullopt, kActSeconds));
}

}  // namespace

Reply bench_command(const Request& request) {
  const RunConfig config(request.settings);
  const std::shared_ptr<Device> device = config.open_device();
  const DeviceScope scope(device);
  const EnvironmentSpec spec = config.environment_factory(0)->spec();
  const std::unique_ptr<Agent> agent = config.make_agent(spec);
  Replay replay = random_replay(config, spec, *agent);
  Learner learner(*agent, replay, config.seed);
  learner.update();
  device->synchronize();
  const double startup_seconds = request.since_start.seconds();

  const std::vector<double> times = time_runs([&] { learner.update(); }, request.updates, kUpdateSeconds);
  learner.expect_finite(1);
  const size_t peak_bytes = device->peak_bytes();
  const double act_ms = acting_milliseconds(*agent, spec);
  const Cost& cost = learner.step().cost();
  const double gflop = static_cast<double>(cost.flops) / 1e9, gflops = 1000 * gflop / median(times);

  Reply reply;
  reply.json = {{"agent", config.agent},
                {"preset", to_string(config.settings.preset())},
                {"device", device->description()},
                {"batch", config.batch},
                {"length", config.length},
                {"parameters", agent->parameter_count()},
                {"update_ms", median(times)},
                {"updates_timed", times.size()},
                {"act_ms", act_ms},
                {"startup_s", startup_seconds},
                {"peak_bytes", peak_bytes},
                {"kernels", cost.kernels},
                {"flops", cost.flops}};
  reply.text = fmt::format(
      "Agent      {} ({}), {} parameters, batch {} x {}\n"
      "Device     {}\n"
      "Update     {:.2f} ms (median of {}, from {:.2f} to {:.2f}), {} kernels\n"
      "Act        {:.3f} ms at batch 1\n"
      "Start-up   {:.2f} s until the first update ended\n"
      "Memory     {} at the peak\n"
      "Products   {:.4g} GFLOP an update, at {:.0f} GFLOP/s",
      config.agent, to_string(config.settings.preset()), short_number(static_cast<double>(agent->parameter_count())),
      config.batch, config.length, device->description(), median(times), times.size(), times.front(), times.back(),
      cost.kernels, act_ms, startup_seconds, bytes_text(static_cast<double>(peak_bytes)), gflop, gflops);
  std::optional<double> sgemm;
  if (!device->target().gpu) {
    reply.json["sgemm_gflops"] = sgemm.emplace(sgemm_gflops(config.threads));
    reply.text += fmt::format(": {:.0f}% of sgemm's {:.0f}", 100 * gflops / *sgemm, *sgemm);
  }
  reply.text += "\n";
  if (request.profile) add_profile(learner.step(), sgemm, reply);
  return reply;
}

}  // namespace bricks
