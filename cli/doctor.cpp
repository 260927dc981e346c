#include <fmt/core.h>
#include <mujoco/mujoco.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/device_checks.h"
#include "envs/tasks.h"
#include "rl/progress.h"
#include "tensor/cpu/blas.h"
#include "tensor/cuda/cuda.h"
#include "tensor/io/embedded.h"
#include "tensor/ops.h"

namespace bricks {
namespace {

// Collects findings. One that throws is a failure, and the rest still run.
class Findings {
 public:
  void check(const std::string& name, const std::function<std::string()>& examine) {
    bool passed = true;
    std::string detail;
    try {
      detail = examine();
    } catch (const std::exception& error) {
      passed = false;
      detail = error.what();
      ++failures_;
    }
    reply_.json["checks"].push_back({{"name", name}, {"ok", passed}, {"detail", detail}});
    reply_.text += fmt::format("{:<7}{:<26}{}\n", passed ? "ok" : "FAILED", name, detail);
  }

  Reply conclude() {
    reply_.json["ok"] = failures_ == 0;
    reply_.text += failures_ == 0 ? "All checks passed.\n" : fmt::format("{} of the checks failed.\n", failures_);
    reply_.status = failures_ == 0 ? 0 : 1;
    return reply_;
  }

 private:
  Reply reply_;
  int failures_ = 0;
};

std::string describe(const Device& device) {
  return fmt::format("{}; {} free", device.description(), bytes_text(static_cast<double>(device.available_bytes())));
}

std::string check_products() {
  const Tensor square_matrix({1, 2, 3, 4}, {2, 2});
  if (matmul(square_matrix, square_matrix).floats() != std::vector<float>{7, 10, 15, 22}) {
    throw Error("a 2 x 2 product is wrong with " + blas_description());
  }
  return blas_description();
}

std::string check_simulator() {
  const std::unique_ptr<Environment> walker = make_environment("walker_walk");
  const std::vector<float> action(walker->spec().action_size, 0.5f);
  const TimeStep first = walker->reset();
  constexpr int kSteps = 50;
  const Stopwatch stopwatch;
  TimeStep last;
  for (int step = 0; step < kSteps; ++step) last = walker->step(action);
  const double milliseconds = 1000 * stopwatch.seconds() / kSteps;
  const Array body = walker->body_mask();
  if (last.state == first.state) throw Error("the walker did not move");
  if (last.frame == first.frame || std::ranges::count(body.as<uint8_t>(), 1) == 0) {
    throw Error("the frames do not show the walker");
  }
  return fmt::format("MuJoCo {}; a Walker step with its frame takes {:.2f} ms", mj_versionString(), milliseconds);
}

// Throws, listing every mismatch, if there is one.
std::string summarise(const std::vector<Comparison>& comparisons) {
  std::string mismatches;
  for (const Comparison& one : comparisons) {
    if (one.passed()) continue;
    mismatches += fmt::format("{}{} ({}) is off by {:.1e}, more than {:.0e}", mismatches.empty() ? "" : "; ", one.name,
                              one.worst, one.error, one.tolerance);
  }
  if (!mismatches.empty()) throw Error(mismatches);
  const Comparison worst = std::ranges::max(comparisons, {}, &Comparison::error);
  return fmt::format("within {:.1e} of the CPU in f32 (furthest: {}, {})", worst.error, worst.name, worst.worst);
}

void compare_devices(const std::string& label, const DevicePair& devices, Findings& findings) {
  fmt::print(stderr, "Comparing {} with the CPU...\n", label);
  findings.check(label + " primitives", [&] { return summarise(compare_primitives(devices)); });
  for (const AgentKind& kind : agent_kinds()) {
    findings.check(label + " " + kind.name, [&] {
      return summarise({compare_update(RunConfig({{"agent", kind.name}, {"preset", "smoke"}}), devices)});
    });
  }
}

}  // namespace

Reply doctor_command(const Request& request) {
  const RunConfig config(request.settings);
  const std::shared_ptr<Device> chosen = config.open_device(), cpu = cpu_device(config.threads);
  const DeviceScope scope(cpu);

  Findings findings;
  findings.check("build", [] { return fmt::format("commit {}, compiler {}", build_commit(), __VERSION__); });
  findings.check("CPU", [&] { return describe(*cpu); });
  findings.check("products", check_products);
  findings.check("simulator", check_simulator);
  if (!chosen->target().gpu) {
    findings.check("GPU", [] { return "not used: " + cuda_problem().value_or("--device cpu was given"); });
    return findings.conclude();
  }
  findings.check("GPU", [&] { return describe(*chosen); });
  if (config.precision != "bf16") compare_devices("GPU f32", {cpu, cuda_device(Precision::f32)}, findings);
  if (config.precision != "f32") compare_devices("GPU bf16", {cpu, chosen}, findings);
  return findings.conclude();
}

}  // namespace bricks
