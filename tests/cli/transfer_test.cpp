// transfer, export and analyze, as a user meets them.
#include <fmt/core.h>

#include <cmath>

#include "tensor/io/safetensors.h"
#include "tests/cli/command.h"
#include "tests/rl/run_contents.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

const std::string kCore = "world/background/core/gru/weight";
// The source moves one joint and the target two.
const std::string kTarget = " --task reacher_easy --device cpu --train_ratio 4 --seed 1 --json ";

// A folder with a finished run in "source".
struct Workplace : TemporaryFolder {
  Workplace() {
    static const TemporaryFolder kTrained;
    if (!fs::exists(kTrained / "source")) {
      run_command(kTrained,
                  kQuickTraining + "--rssm.hidden 12 --loss.interface 0.5 --seed 7 --steps 2400 --out source --json")
          .json();
    }
    fs::copy(kTrained / "source", path() / "source", fs::copy_options::recursive);
    fs::remove(path() / "source" / ".lock");
  }

  nlohmann::json run(const std::string& line) const { return run_command(*this, line).json(); }
  nlohmann::json config(const std::string& name) const {
    return nlohmann::json::parse(read_file(RunFolder{*this / name}.config()));
  }
  NamedArrays weights(const std::string& name) const {
    return read_checkpoint(RunFolder{*this / name}.checkpoint()).arrays;
  }
};

bool is_under(const std::string& key, const std::vector<std::string>& prefixes) {
  return std::ranges::any_of(prefixes, [&](const std::string& prefix) { return key.starts_with(prefix); });
}

// Trains `options` on the source, and checks each weight: at the start it is the source's exactly if it is inherited,
// and at the end it is still its first value exactly if it is frozen.
void check_fates(const std::string& options, const std::vector<std::string>& inherited,
                 const std::vector<std::string>& frozen) {
  const Workplace here;
  const auto untouched = file_contents(here / "source");
  here.run("transfer source --out target --time-limit 0" + kTarget + options);
  const NamedArrays source = here.weights("source"), first = here.weights("target");
  here.run("resume target --json");
  const NamedArrays last = here.weights("target");

  int frozen_count = 0;
  for (const auto& entry : first) {
    const std::string& key = entry.first;
    if (!is_under(key, {"world/", "actor/", "critic/"})) continue;
    INFO(key);
    const bool is_agent_start = key == "world/slots/start/agent", is_frozen = is_under(key, frozen) && !is_agent_start;
    CHECK((source.contains(key) && source.at(key) == entry.second) == (is_under(key, inherited) && !is_agent_start));
    CHECK((last.at(key) == entry.second) == is_frozen);
    if (key.starts_with("world/")) CHECK(last.contains("optimizer/world_model/first/" + key) == !is_frozen);
    frozen_count += is_frozen ? 1 : 0;
  }
  CHECK(frozen_count > 20);
  CHECK((file_contents(here / "source") == untouched));
}

std::vector<std::string> with(std::vector<std::string> some, const std::vector<std::string>& more) {
  some.insert(some.end(), more.begin(), more.end());
  return some;
}

const std::vector<std::string> kPerception{"world/encoder/", "world/slots/", "world/background/from_slot/"};
const std::vector<std::string> kDecoders{"world/agent/decoder/", "world/background/decoder/"};
const std::vector<std::string> kAllButCore =
    with(with(kPerception, kDecoders), {"world/background/prior/", "world/background/posterior/"});
const std::vector<std::string> kWholeCore{"world/background/core/"};

}  // namespace

TEST_SUITE("cli") {
  TEST_CASE("after a transfer the frozen tensors are the source's, and all others have moved") {
    check_fates("", with(kAllButCore, kWholeCore), with(kPerception, kWholeCore));
  }

  TEST_CASE("the ablations of a transfer inherit and freeze what they name") {
    check_fates("--ablation rbg", kAllButCore, kPerception);
    check_fates("--ablation random-core", kAllButCore, with(kPerception, kWholeCore));
    check_fates("--ablation frozen-decoders", with(kAllButCore, kWholeCore),
                with(with(kPerception, kWholeCore), kDecoders));
  }

  TEST_CASE("a transfer takes the source's architecture, and says what it reuses") {
    const Workplace here;
    const Outcome outcome = run_command(here, "transfer source --task reacher_easy --time-limit 0 --out target --json");
    CHECK(outcome.json()["transfer"]["source_step"] == 2400);
    CHECK(outcome.err.find("frozen: encoder, slot attention") != std::string::npos);
    const nlohmann::json config = here.config("target");
    const nlohmann::json expected{{"agent", "bricks-wm"},
                                  {"preset", "smoke"},
                                  {"rssm.hidden", 12},
                                  {"action_repeat", 20},
                                  {"loss.interface", 0.5},
                                  {"seed", 0},
                                  {"device", "auto"},
                                  {"train_ratio", 1},
                                  {"warmup.updates", here.config("source")["warmup.updates"].get<int>() / 2},
                                  {"transfer.source_task", "cartpole_balance"},
                                  {"transfer.core", "frozen"}};
    for (const auto& item : expected.items()) CHECK_MESSAGE(config[item.key()] == item.value(), item.key());
    CHECK(fs::equivalent(config["transfer.source"].get<std::string>(), here / "source"));

    here.run("transfer source --ablation no-interface --time-limit 0 --out ablated" + kTarget);
    CHECK(here.config("ablated")["loss.interface"] == 0);
  }

  TEST_CASE("a background file, a config.json and a restart all give the run that the source's folder gives") {
    const Workplace here;
    here.run("transfer source --out direct" + kTarget);
    CHECK(here.run("export source --background floor.safetensors --json")["task"] == "cartpole_balance");
    const Safetensors file = read_safetensors(here / "floor.safetensors");
    CHECK(file.metadata.at("setting.rssm.hidden") == "12");
    for (const auto& entry : file.arrays) CHECK(is_under(entry.first, with(kAllButCore, kWholeCore)));

    here.run("transfer floor.safetensors --out from_file" + kTarget);
    here.run("train --config direct/config.json --out from_config --json");
    fs::create_directory(here / "restarted");  // As if it had died before its first checkpoint.
    fs::copy(here / "direct/config.json", here / "restarted");
    here.run("resume restarted --json");
    for (const char* name : {"from_file", "from_config", "restarted"})
      check_equal_runs({here / "direct"}, {here / name});
  }

  TEST_CASE("a transferred run outlives its source") {
    const Workplace here;
    here.run("transfer source --steps 3200 --out whole" + kTarget);
    here.run("transfer source --steps 2400 --out target" + kTarget);
    const Array core = here.weights("source").at(kCore);
    fs::remove_all(here / "source");

    here.run("resume target --steps 3200 --json");
    check_equal_runs({here / "whole"}, {here / "target"});
    CHECK(here.run("eval target --device cpu --json")["step"] == 3200);
    CHECK(here.run("analyze target open-loop --device cpu --episodes 2 --json")["task"] == "reacher_easy");
    here.run("export target --background again.safetensors --json");
    here.run("transfer again.safetensors --task cartpole_swingup --device cpu --time-limit 0 --out further --json");
    CHECK((here.weights("further").at(kCore) == core));
    CHECK(here.config("further")["transfer.source_task"] == "reacher_easy");
    check_refusal(here, "train --config target/config.json --out again", "Cannot read the source");
  }

  TEST_CASE("a wrong, damaged or mismatched source is refused, and nothing is created") {
    const Workplace here;
    here.run(kQuickTraining + "--agent dreamer --time-limit 0 --out dreamer --json");
    here.run("export source --background good --json");
    const auto write_changed = [&](const std::string& name, const std::function<void(Safetensors&)>& change) {
      Safetensors file = read_safetensors(here / "good");
      change(file);
      write_safetensors(here / name, file.arrays, file.metadata);
    };
    write_changed("missing", [](Safetensors& file) { file.arrays.erase(kCore); });
    write_changed("reshaped", [](Safetensors& file) { file.arrays[kCore] = Array(DType::f32, {3, 5}); });
    write_changed("nan", [](Safetensors& file) { file.arrays[kCore].as<float>()[5] = NAN; });
    write_changed("future", [](Safetensors& file) { file.metadata["background_format"] = "2"; });
    append_to_file(here / "cut", read_file(here / "good").substr(0, fs::file_size(here / "good") - 1));

    const auto before = file_contents(here.path());
    // The core's gates read 12 hidden and 16 recurrent numbers, and give three for each of the 16.
    const std::vector<std::pair<std::string, std::string>> sources{
        {"missing", "nothing for '" + kCore + "' where f32[28, 48] is needed"},
        {"reshaped", "f32[3, 5] for '" + kCore + "' where f32[28, 48] is needed"},
        {"nan", "f32[28, 48] with a NaN or an infinity for '" + kCore},
        {"source --rssm.hidden 16", "f32[28, 48] for '" + kCore + "' where f32[32, 48] is needed"},
        {"good --interface.width 3", "f32[20, 12] for 'world/background/core/input/weight' where f32[19, 12]"},
        {"source --rssm.learned_initial false", "f32[16] for 'world/background/core/initial' where nothing"},
        {"source --preset small", "keep the source's preset"},
        {"dreamer", "is needed; it is of agent \"dreamer\""},
        {"cut", "ends before the end of 'world/"},
        {"future", "format 2"},
        {"absent", "Cannot read the source"},
        {"source/episodes", "holds no run"},
        {"source/checkpoint.safetensors", "Give a run's folder"},
        {"source --agent dreamer", "Only bricks-wm"},
        {"source --out source/inside", "never written to"}};
    for (const auto& [source, expected] : sources) {
      check_refusal(here, fmt::format("transfer --out new {} {}", source, kTarget), expected);
    }
    check_refusal(here, "transfer source --out new", "--task");
    for (const char* option :
         {"--ablation rbg", "--ablation random-core", "--ablation frozen-decoders", "--transfer.core frozen"}) {
      check_refusal(here, fmt::format("train --preset smoke --out new {}", option), "bricks transfer SOURCE");
    }
    check_refusal(here, "export dreamer --background new", "only bricks-wm has a background");
    check_refusal(here, "export source --background source/checkpoint.safetensors", "is not a background file");
    check_refusal(here, "export source --background absent/new", "Cannot write");
    check_refusal(here, "analyze dreamer modulation", "no interface");
    check_refusal(here, "analyze source modulation --period nan", "must be numbers");
    check_refusal(here, "analyze source modulation --period 2", "above 2");
    check_refusal(here, "analyze source openloop", "did you mean \"open-loop\"");
    check_refusal(here, "analyze source open-loop --episodes 1", "2 or more");
    check_refusal(here, "analyze source modulation --device cpu --horizon 47", "51 frames");
    check_refusal(here, "analyze source modulation --device cpu --out good", "--out");
    CHECK((file_contents(here.path()) == before));
  }

  TEST_CASE("analyses repeat, and write nothing but their own files") {
    const Workplace here;
    const auto untouched = file_contents(here / "source");
    std::map<std::string, nlohmann::json> results;
    for (const std::string name : {"modulation", "perturbation", "open-loop"}) {
      results[name] = here.run(fmt::format("analyze source {} --device cpu --episodes 2 --out found --json", name));
      CHECK(read_file(here / results[name]["picture"].get<std::string>()).starts_with("\x89PNG"));
      CHECK(read_file(here / results[name]["animation"].get<std::string>()).starts_with("GIF89a"));
      CHECK(read_file(here / results[name]["page"].get<std::string>()).find("<canvas") != std::string::npos);
    }
    CHECK((file_contents(here / "source") == untouched));
    CHECK(results["modulation"]["dimensions"][3]["difference"] > 0);
    CHECK(results["perturbation"]["horizon"] == 46);  // All that an episode of 51 frames has room for.
    CHECK(results["open-loop"]["layers"]["agent"]["shuffled_ratio"] == 1);
    CHECK(results["open-loop"]["layers"]["background"]["shuffled_ratio"] != 1);

    here.run("analyze source perturbation --device cpu --episodes 2 --json");
    CHECK(read_file(here / "source/analysis/perturbation.json") == read_file(here / "found/perturbation.json"));
    const nlohmann::json still = here.run("analyze source perturbation --device cpu --amplitude 0 --json");
    CHECK(still["dimensions"][0]["halves"] == nlohmann::json{{"background", 0}, {"foreground", 0}, {"ratio", nullptr}});
  }
}

}  // namespace bricks
