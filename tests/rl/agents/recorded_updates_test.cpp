// Whole updates against those recorded from the reference implementations; see tests/data/updates/README.md.
#include <nlohmann/json.hpp>

#include "tensor/cuda/cuda.h"
#include "tensor/io/files.h"
#include "tensor/io/safetensors.h"
#include "tests/nn/numbers.h"
#include "tests/posing_device.h"
#include "tests/rl/agents/making.h"

namespace bricks {
namespace {

using Json = nlohmann::json;

constexpr double kTolerance = 1e-4, kChangeTolerance = 1e-3;

// Our settings, and where the recordings' descriptions hold them. Each recipe has only some.
const std::map<std::string, std::string> kSettingSources = {
    {"encoder.channels", "/channels"},
    {"decoder.units", "/decoder_units"},
    {"norm_epsilon", "/norm_eps"},
    {"rssm.deter", "/deter"},
    {"rssm.groups", "/groups"},
    {"rssm.classes", "/classes"},
    {"rssm.hidden", "/hidden"},
    {"rssm.blocks", "/blocks"},
    {"rssm.unimix", "/unimix"},
    {"rssm.prior_layers", "/layers/prior"},
    {"rssm.posterior_layers", "/layers/posterior"},
    {"heads.units", "/units"},
    {"heads.layers", "/layers/reward"},
    {"actor.layers", "/layers/actor"},
    {"critic.layers", "/layers/critic"},
    {"bins.count", "/bins"},
    {"discount", "/discount"},
    {"loss.free_nats", "/free_nats"},
    {"imagination.horizon", "/transitions"},
    {"imagination.lambda", "/return_lambda"},
    {"actor.min_std", "/min_std"},
    {"actor.max_std", "/max_std"},
    {"actor.entropy", "/entropy_scale"},
    {"actor.range_rate", "/return_range_rate"},
    {"critic.slow_rate", "/slow_critic_rate"},
    {"loss", "/loss_scales"},
};
const std::map<std::string, std::string> kOptimizerSettings = {
    {"eps", "epsilon"}, {"warmup", "ramp"}, {"agc", "clip"}, {"agc_floor", "clip_floor"}};

SettingTexts settings_of(const Json& description) {
  if (description.contains("settings")) return settings_from_json(description["settings"].dump(), "the recording");
  Json settings;
  for (const auto& [name, source] : kSettingSources) {
    if (const Json::json_pointer place(source); description.contains(place)) settings[name] = description.at(place);
  }
  const Json optimizers =
      description.contains("optimizer") ? Json{{"optimizer", description["optimizer"]}} : description.at("optimizers");
  for (const auto& optimizer : optimizers.items()) {
    for (const auto& item : optimizer.value().items()) {
      const auto renamed = kOptimizerSettings.find(item.key());
      settings[optimizer.key()][renamed == kOptimizerSettings.end() ? item.key() : renamed->second] = item.value();
    }
  }
  return settings_from_json(settings.dump(), "the recording");
}

// The recordings have no "world" or "core" level.
std::string recorded_name(std::string name) {
  for (const std::string level : {"world/", "core/"}) {
    if (const size_t place = name.find(level); place != std::string::npos) name.erase(place, level.size());
  }
  return name;
}

// The recordings put sequences before time, also where they number the starts of imagination.
Tensor in_recorded_layout(const std::string& name, const Tensor& trace, int64_t sequences) {
  if (name == "trace/decoded") return select(select(trace, 0, 0), 0, 0);
  if (name.starts_with("trace/imag_")) return transpose(unflatten(trace, 1, {-1, sequences}), 1, 2);
  return name.starts_with("trace/") ? transpose(trace, 0, 1) : trace;
}

class Recording {
 public:
  explicit Recording(const std::string& name)
      : description_(Json::parse(read_file(test_data("updates/" + name + ".json")))),
        arrays_(read_safetensors(test_data("updates/" + name + ".safetensors")).arrays) {}

  void check(const std::string& agent_name) const {
    const int64_t size = arrays_.at(observation_key()).shape()[2];
    const Spaces spaces{size, description_.at("actions").get<int64_t>(), size, observed()};
    const auto agent = make_agent(agent_name, Preset::full, settings_of(description_), spaces);
    const std::map<std::string, Variable> weights = load_weights(*agent);
    const Compiled step = compile_step(*agent);
    for (int update = 0; update < description_.at("updates").get<int>(); ++update) {
      CAPTURE(update);
      NamedArrays results;
      for (auto& [name, value] : step(under("batch/"))) results[recorded_name(name)] = std::move(value);
      check_update(results, update);
    }
    for (const auto& [name, variable] : weights) check_weight(name, variable.read().floats());
    if (arrays_.contains("plan/action")) check_plans(*agent);
  }

 private:
  Observed observed() const { return arrays_.contains("batch/state") ? Observed::state : Observed::pixels; }
  std::string observation_key() const { return "batch/" + keys_of(observed())[0]; }
  RandomKey key() const { return RandomKey::fixed(description_.value("noise", 0.5f)); }

  NamedArrays under(const std::string& prefix) const {
    NamedArrays found;
    for (const auto& [name, array] : arrays_) {
      if (name.starts_with(prefix)) found[name.substr(prefix.size())] = array;
    }
    REQUIRE_FALSE(found.empty());
    return found;
  }

  std::map<std::string, Variable> load_weights(const Agent& agent) const {
    std::map<std::string, Variable> weights;
    for (const auto& [path, variable] : agent.variables()) {
      if (path.starts_with("optimizer/") || path == "updates") continue;
      const Array& recorded = arrays_.at("param/" + recorded_name(path));
      variable.write(variable.shape().empty() ? Array(recorded.floats(), {}) : recorded);
      weights[recorded_name(path)] = variable;
    }
    REQUIRE(weights.size() == under("param/").size());
    return weights;
  }

  // A recorded start state becomes a context row, of which an agent reads only what is stored.
  static Batch batch_of(const NamedTensors& recorded) {
    const bool has_context = recorded.contains("start_deter");
    const auto rows = [&](const char* name) {
      if (!recorded.contains(name)) return Tensor();
      const Tensor sequence = transpose(recorded.at(name), 0, 1);
      return has_context ? concat({slice(sequence, 0, -1, sequence.extent(0)), sequence}, 0) : sequence;
    };
    Batch batch{
        rows("image"), rows("action"), rows("reward"), rows("is_first"), rows("is_terminal"), rows("is_last"), {},
        rows("state")};
    if (!has_context) return batch;
    const auto stored = [&](const Tensor& start) { return pad(unsqueeze(start, 0), 0, 0, batch.length() - 1); };
    batch.stored = {{"deter", stored(recorded.at("start_deter"))},
                    {"stoch", stored(argmax(recorded.at("start_stoch"), -1) + 1.f)}};
    return batch;
  }

  Compiled compile_step(Agent& agent) const {
    const auto everything = [](const Update& update, const NamedTensors& recorded) {
      NamedTensors results = update.metrics;
      for (const auto& [name, trace] : update.traces) {
        results[name] = in_recorded_layout(name, trace, recorded.at("action").extent(0));
      }
      return results;
    };
    return compile_training_step(agent, key(), {under("batch/"), batch_of, everything});
  }

  static void compare(const std::string& name, const std::vector<float>& ours, const std::vector<float>& recorded,
                      double tolerance = kTolerance) {
    CAPTURE(name);
    CHECK(relative_error(ours, recorded) < tolerance);
  }

  void check_update(const NamedArrays& results, int update) const {
    for (const std::string prefix : {"loss/", "stat/"}) {
      for (const auto& [name, values] : under(prefix)) {
        compare(prefix + name, results.at(prefix + name).floats(), {values.floats().at(update)});
      }
    }
    if (update > 0) return;
    for (const std::string prefix : {"trace/", "grad/"}) {
      for (const auto& [name, values] : under(prefix)) {
        compare(prefix + name, results.at(prefix + name).floats(), values.floats());
      }
    }
  }

  // The agent explores along the first rows of sequence 0.
  void check_plans(const Agent& agent) const {
    const Tensor observations = slice(Tensor(arrays_.at(observation_key())), 0, 0, 1);
    NamedTensors state;
    for (const auto& [name, array] : agent.initial_state(1)) state[name] = Tensor(array);
    Tensors actions, means;
    for (int64_t row = 0; row < arrays_.at("plan/action").shape()[0]; ++row) {
      Percept seen;
      (has_frames(observed()) ? seen.image : seen.state) = select(observations, 1, row);
      const Decision decision = agent.act(state, seen, full({1}, row == 0), key(), Mode::explore);
      state = decision.state;
      evaluate({decision.action, state.at("plan")});
      actions.push_back(decision.action);
      means.push_back(state.at("plan"));
    }
    compare("plan/action", stack(actions).floats(), arrays_.at("plan/action").floats());
    compare("plan/mean", stack(means).floats(), arrays_.at("plan/mean").floats());
  }

  void check_weight(const std::string& name, std::vector<float> ours) const {
    const std::vector<float> before = arrays_.at("param/" + name).floats();
    std::vector<float> recorded = arrays_.at("after/" + name).floats();
    compare("after/" + name, ours, recorded);
    for (size_t index = 0; index < before.size(); ++index) {
      ours[index] -= before[index];
      recorded[index] -= before[index];
    }
    compare("the change of " + name, ours, recorded, kChangeTolerance);
  }

  Json description_;
  NamedArrays arrays_;
};

void check_on_every_device(const std::string& recording, const std::string& agent) {
  std::vector<std::shared_ptr<Device>> devices{cpu_device(), cpu_posing_as_gpu(Precision::f32)};
  if (!cuda_problem()) devices.push_back(cuda_device(Precision::f32));
  for (const std::shared_ptr<Device>& device : devices) {
    const std::string where = device->description();
    CAPTURE(where);
    const DeviceScope scope(device);
    Recording(recording).check(agent);
  }
}

}  // namespace

TEST_SUITE("reference") {
  TEST_CASE("dreamer's updates equal those of dreamerv3-torch") { check_on_every_device("dreamer2023", "dreamer"); }
  TEST_CASE("dreamer2024's updates equal those of the official DreamerV3") {
    check_on_every_device("dreamer2024", "dreamer2024");
  }
  TEST_CASE("tdmpc2's updates and plans equal those of the official TD-MPC2") {
    SUBCASE("from pixels") { check_on_every_device("tdmpc2_pixels", "tdmpc2"); }
    SUBCASE("from state") { check_on_every_device("tdmpc2_state", "tdmpc2"); }
  }
}

}  // namespace bricks
