// What the agents would run on a GPU, checked without one.

#include "cli/random_replay.h"
#include "rl/learner.h"
#include "rl/policy.h"
#include "tensor/cuda/binaries.h"
#include "tests/support.h"
#include "tests/tensor/cuda/recording_device.h"

namespace bricks {
namespace {

// Compiles an agent's update and acting steps for the current device, and gives the update's cost.
Cost compile_agent(const SettingTexts& settings) {
  const RunConfig config(settings);
  const EnvironmentSpec spec = config.environment_factory(0)->spec();
  const std::unique_ptr<Agent> agent = config.make_agent(spec);
  Replay replay = random_replay(config, spec, *agent);
  const Policy policy(*agent, spec, config.environments, Mode::explore);
  return Learner(*agent, replay, 0).step().cost();
}

}  // namespace

TEST_SUITE("cli") {
  // A recurrence costs what its launches cost, so one lost fusion there slows the whole update.
  TEST_CASE("on a GPU, each replayed step costs few launches") {
    const DeviceScope device(std::make_shared<RecordingDevice>());
    auto launches_per_step = [](const std::string& agent) {
      auto launches = [&](const char* length) { return compile_agent({{"agent", agent}, {"length", length}}).kernels; };
      return static_cast<double>(launches("64") - launches("48")) / 16;
    };
    CHECK(launches_per_step("dreamer") < 16.5);  // Four products and four fused kernels, each way.
    CHECK(launches_per_step("bricks-wm") < 32.5);
    CHECK(launches_per_step("dreamer2024") < 27.5);
  }

  TEST_CASE("on a GPU, an online update of dlpwm stays within its launches and memory") {
    const DeviceScope device(std::make_shared<RecordingDevice>());
    const Cost cost = compile_agent({{"agent", "dlpwm"}});
    CHECK(cost.kernels < 7000);
    CHECK(cost.bytes < 2e9);
  }

  TEST_CASE("on a GPU, both stages of modular stay within their launches and memory") {
    const DeviceScope device(std::make_shared<RecordingDevice>());
    for (const char* stage : {"1", "2"}) {
      const Cost cost = compile_agent({{"agent", "modular"}, {"stage", stage}});
      CHECK(cost.kernels < 1500);
      CHECK(cost.bytes < 3e9);
    }
  }
}

// Minutes of compilation, so `make kernel-check` asks for it.
TEST_SUITE("nvrtc" * doctest::skip()) {
  TEST_CASE("NVRTC compiles every kernel of every agent") {
    if (!gpu::has_nvrtc()) {
      MESSAGE("skipped: there is no CUDA toolkit");
      return;
    }
    for (const AgentKind& kind : agent_kinds()) {
      SUBCASE(kind.name.c_str()) {
        const auto device = std::make_shared<RecordingDevice>();
        const DeviceScope scope(device);
        compile_agent({{"agent", kind.name}});
        if (kind.name == "modular") compile_agent({{"agent", kind.name}, {"stage", "2"}});
        if (kind.name == "genrl") compile_agent({{"agent", kind.name}, {"stage", "2"}, {"starts", "invented"}});
        if (kind.name == "wm-clip") compile_agent({{"agent", kind.name}, {"stage", "2"}});
        CHECK(device->compile_sources() > 100);
      }
    }
  }
}

}  // namespace bricks
