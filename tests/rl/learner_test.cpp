#include "rl/learner.h"

#include <cmath>

#include "rl/trainer.h"
#include "tensor/cuda/binaries.h"
#include "tests/cli/self_contained_agents.h"
#include "tests/posing_device.h"
#include "tests/support.h"
#include "tests/tensor/cuda/recording_device.h"

namespace bricks {
namespace {

// A trainer that has made a few sound updates.
struct Trained : Trainer {
  explicit Trained(const std::string& agent)
      : Trainer(RunConfig({{"agent", agent},
                           {"preset", "smoke"},
                           {"task", "cartpole_balance"},
                           {"prefill", "60"},
                           {"pretrain", "6"},
                           {"threads", "1"}})) {
    while (online_updates() == 0) advance([] { return false; });
    learner().take_metrics();
  }

  // Makes every weight of the encoder's first layer infinite, and returns its key.
  std::string spoil_encoder() const {
    const auto& variables = agent().variables();
    const auto found = std::ranges::find_if(variables, [](const auto& entry) {
      return entry.first.starts_with("world/") && entry.first.find("encoder/") != std::string::npos &&
             entry.second.shape().size() == 4;
    });
    REQUIRE(found != variables.end());
    Array weights = found->second.read();
    std::ranges::fill(weights.as<float>(), INFINITY);
    found->second.write(weights);
    return found->first;
  }
};

}  // namespace

TEST_SUITE("rl") {
  TEST_CASE("in every agent, an update that is not finite is counted, changes no world model and spoils nothing") {
    for (const std::string& agent : self_contained_agents()) {
      CAPTURE(agent);
      Trained trainer(agent);
      const std::string spoilt = trainer.spoil_encoder();
      const NamedArrays before = trainer.save();
      for (int update = 0; update < 2; ++update) trainer.learner().update();
      CHECK(trainer.learner().streak() == 2);
      CHECK(trainer.learner().take_metrics().at("train/not_finite") == 2);
      std::string faulty;
      for (const auto& [key, array] : trainer.save()) {
        if (key == spoilt || key == "run/learner/latest" || key.starts_with("run/environments/")) continue;
        const bool is_sound = std::ranges::all_of(array.floats(), [](float value) { return std::isfinite(value); });
        const bool may_change = key.find("world/") == std::string::npos;  // Its moments' keys hold that too.
        faulty += is_sound && (may_change || array == before.at(key)) ? "" : key + " ";
      }
      CHECK(faulty == "");
    }
  }

  TEST_CASE("the module of a spoilt weight is named, also under a GPU's rewrites, and the search changes nothing") {
    for (const auto& device : {cpu_device(1), cpu_posing_as_gpu(Precision::bf16)}) {
      const DeviceScope scope(device);
      Trained trainer("dreamer");
      const std::string key = trainer.spoil_encoder();
      trainer.learner().update();
      const NamedArrays before = trainer.save();
      const std::string diagnosis = trainer.learner().diagnose();
      INFO(diagnosis);
      CHECK(diagnosis.starts_with(" The first bad operation is a variable in " + key.substr(0, key.rfind('/')) + ","));
      CHECK((trainer.save() == before));
    }
  }
}

TEST_SUITE("nvrtc" * doctest::skip()) {
  TEST_CASE("NVRTC compiles the checks that find a fault") {
    if (!gpu::has_nvrtc()) {
      MESSAGE("skipped: there is no CUDA toolkit");
      return;
    }
    const auto device = std::make_shared<RecordingDevice>();
    const DeviceScope scope(device);
    Trained trainer("dreamer");
    const size_t earlier = device->sources().size();
    CHECK(trainer.learner().diagnose() == "");
    CHECK(device->compile_sources() > earlier);
  }
}

}  // namespace bricks
