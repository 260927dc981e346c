#include "rl/run_config.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "envs/tasks.h"
#include "rl/checkpoint.h"
#include "tensor/cuda/cuda.h"
#include "tensor/io/embedded.h"
#include "tensor/io/files.h"
#include "tensor/io/machine.h"

namespace bricks {
namespace {

constexpr double kMostSteps = 1e15;

bool is_path(const std::string& name, const std::string& text) {
  if (name == "task") return expect_task(text) == TaskKind::model;
  // Otherwise it is a model's public name.
  if (std::error_code unreachable; name == "encoder" || name == "encoder.text")
    return std::filesystem::is_directory(text, unreachable);
  return !text.empty() && (name == "data" || name == "model.plugin");
}

// So that the run can be resumed from anywhere.
void make_paths_absolute(SettingTexts& given) {
  for (auto& [name, text] : given) {
    if (is_path(name, text)) text = (std::filesystem::absolute(text) / "").lexically_normal().parent_path();
  }
}

// The settings that only some kinds of task have.
EnvironmentOptions declare_task_options(Settings& settings, TaskKind kind) {
  EnvironmentOptions options;
  if (kind != TaskKind::model && kind != TaskKind::gym) return options;
  options.time_limit =
      static_cast<int>(settings.integer("time_limit", 0, Range::between(0, 1e8),
                                        "Most simulator steps in an episode; 0 for the task's own, or else 1000"));
  if (kind == TaskKind::gym) {
    options.gym = {
        .arguments = settings.text("gym.arguments", "", "For gymnasium.make, as in Python: g=9.81,continuous=True"),
        .timeout = settings.number("gym.timeout", options.gym.timeout, Range::between(0.1, 1e6),
                                   "Seconds to wait for the environment")};
    return options;
  }
  const ModelOptions usual;
  options.model = {
      .reward = settings.text("model.reward", usual.reward, "The sensor that gives the reward"),
      .terminal = settings.text("model.terminal", "", "A sensor that ends the episode when it is above 0"),
      .plugin = settings.text("model.plugin", "", "A shared library that gives reward and termination instead"),
      .camera =
          settings.text("model.camera", "", "A camera's name, or auto; by default the first that watches the robot"),
      .control_step = settings.number("model.control_step", usual.control_step,
                                      {.low = 0, .high = 10, .excludes_low = true}, "Seconds of one simulator step"),
      .reset_noise = settings.number("model.reset_noise", usual.reset_noise, Range::between(0, 10),
                                     "Uniform noise on the first positions and velocities")};
  return options;
}

// "dreamer, dreamer2024"
std::string agents_that(bool AgentKind::*takes) {
  std::vector<std::string> names;
  for (const AgentKind& kind : agent_kinds()) {
    if (kind.*takes) names.push_back(kind.name);
  }
  return fmt::to_string(fmt::join(names, ", "));
}

const char* natural_observation(const Senses& senses, const AgentKind& kind) {
  if (!senses.pixels) return "state";
  return senses.state && kind.takes_both ? "both" : "pixels";
}

Observed declare_observation(Settings& settings, const AgentKind& kind, const std::string& task,
                             const EnvironmentOptions& options) {
  // Asking the task may start it, which a run's own settings never need.
  const char* usual =
      settings.given("observation") ? "pixels" : natural_observation(default_senses(task, options), kind);
  const std::string name = settings.choice("observation", usual, {"pixels", "state", "both"},
                                           "What the agent sees; by default, what the task offers");
  if (name == "pixels") return Observed::pixels;
  const auto takes = name == "state" ? &AgentKind::takes_state : &AgentKind::takes_both;
  if (kind.*takes) return name == "state" ? Observed::state : Observed::both;
  throw InputError(fmt::format("{} learns from {} only; give --observation pixels, or choose one of these agents: {}.",
                               kind.name, kind.takes_state ? "one of pixels and state" : "pixels", agents_that(takes)));
}

std::optional<double> declare_data_bytes(Settings& settings) {
  const std::string text =
      settings.text("data.memory", "auto",
                    "Most GB of --data held at once, or all; auto allows half the free memory. The rest is streamed");
  if (text == "auto") return std::nullopt;
  if (text == "all") return INFINITY;
  char* end = nullptr;
  if (const double gigabytes = std::strtod(text.c_str(), &end); *end == 0 && gigabytes > 0) return 1e9 * gigabytes;
  throw InputError(fmt::format("data.memory cannot be {:?}; give auto, all, or a number of GB above 0.", text));
}

void declare_data(Settings& settings, RunConfig& config) {
  config.data = settings.text("data", "", "A folder of recorded episodes to learn from too; see `bricks collect`");
  config.data_bytes = declare_data_bytes(settings);
  config.data_reuse = settings.number("data.reuse", 8, Range::between(1, 1e9),
                                      "Times that a streamed row is replayed, on average, before it makes room");
  // Recorded episodes stand in for the random start.
  if (!config.data.empty()) settings.replace_defaults({{"prefill", "0"}, {"pretrain", "0"}});
  config.offline_updates = settings.integer("offline.updates", {50'000, 2'000, 10}, Range::between(0, INT32_MAX),
                                            "Updates on the recorded episodes alone, before the first step");
  config.offline_log_every = settings.integer("offline.log_every", {100, 50, 5}, Range::at_least(1),
                                              "Offline updates between lines of mean losses");
  if (config.offline_updates == 0 && config.steps == 0) {
    throw InputError("steps cannot be 0 without offline updates; give at least 1, or --data and --offline.updates.");
  }
}

}  // namespace

RunConfig::RunConfig(SettingTexts given) {
  const Preset preset = given.contains("preset") ? parse_preset(given["preset"]) : Preset::full;
  make_paths_absolute(given);
  settings = Settings(preset, std::move(given));
  auto count = [&](const char* name, const Default<int64_t>& defaults, double most, const char* meaning) {
    return static_cast<int>(settings.integer(name, defaults, Range::between(1, most), meaning));
  };
  const Range steps_or_none = Range::between(0, kMostSteps), some_steps = Range::between(1, kMostSteps);

  agent = settings.text("agent", agent_kinds().front().name, "What learns; `bricks list agents` shows them");
  task = settings.text("task", "walker_walk", "What to learn; `bricks list tasks` shows them");
  const TaskKind task_kind = expect_task(task);
  settings.choice("preset", "full", {"full", "small", "smoke"}, "Defaults: the paper's sizes, minutes or seconds");
  EnvironmentOptions options = declare_task_options(settings, task_kind);
  observed = declare_observation(settings, find_agent(agent), task, options);
  if (settings.given("data").value_or("").empty()) settings.replace_default("offline.updates", 0);
  agent_factory = find_agent(agent).configure(settings);
  settings.replace_defaults(task_defaults(task));

  seed = settings.integer("seed", 0, Range::between(0, INT32_MAX), "Fixes every random number of the run");
  steps = settings.integer("steps", {500'000, 96'000, 2'400}, steps_or_none, "The budget, in simulator steps");
  declare_data(settings, *this);
  device = settings.choice("device", "auto", {"auto", "cpu", "cuda"}, "Where to compute; auto takes a usable GPU");
  precision = settings.choice("precision", "auto", {"auto", "f32", "bf16"}, "Of products; auto is bf16 on a GPU");
  threads = static_cast<int>(settings.integer("threads", 0, Range::between(0, 1024), "CPU threads; 0 for all cores"));

  options.frame_size = count("frame_size", {64, 32, 16}, 1024, "Height and width of a frame, in pixels");
  options.action_repeat = action_repeat =
      count("action_repeat", 2, 1000, "Simulator steps for which an action is held");
  options.renders =
      settings.flag("render", false, "Draw frames even if the agent observes the state") || has_frames(observed);
  environment_factory = [name = task, options](uint64_t own_seed) {
    EnvironmentOptions own = options;
    own.seed = own_seed;
    return make_environment(name, own);
  };
  environments = count("envs", {4, 8, 2}, 1024, "Training environments, stepped together");

  batch = count("batch", {16, 16, 4}, 4096, "Sequences in an update");
  length = static_cast<int>(settings.integer("length", {64, 16, 8}, Range::between(2, 4096), "Rows in a sequence"));
  prefill = settings.integer("prefill", {5'000, 8'000, 400}, steps_or_none, "Steps of random actions at the start");
  pretrain = settings.integer("pretrain", {100, 0, 2}, steps_or_none, "Updates before the policy first acts");
  train_ratio = settings.number("train_ratio", {512, 32, 1}, Range::between(0, 1e6), "Rows replayed per agent step");
  replay_capacity = settings.integer("replay.capacity", 1'000'000, Range::between(1, INT32_MAX),
                                     "Most agent steps kept; the oldest episodes are dropped");

  evaluate_every = settings.integer("eval.every", 10'000, steps_or_none, "Steps between evaluations; 0 for none");
  evaluation_episodes = count("eval.episodes", {10, 3, 2}, kMostEpisodes, "Episodes in each of those evaluations");
  final_episodes = count("eval.final_episodes", {10, 10, 2}, kMostEpisodes, "Episodes in the evaluation at the end");
  log_every = settings.integer("log.every", {1'000, 1'000, 200}, some_steps, "Steps between lines of mean losses");
  checkpoint_seconds = settings.number("checkpoint.seconds", {300, 60}, Range::at_least(0), "Time between checkpoints");
  not_finite_limit = count("not_finite_limit", 20, 1e6, "Updates in a row with a NaN or infinity that stop the run");
  settings.reject_unknown();
}

std::unique_ptr<Agent> RunConfig::make_agent(const EnvironmentSpec& spec) const {
  if (has_frames(observed) && spec.frame_size == 0) {
    throw InputError(fmt::format("{} shows no frames; give --observation state, with one of these agents: {}.", task,
                                 agents_that(&AgentKind::takes_state)));
  }
  if (has_state(observed) && spec.state_size == 0) {
    throw InputError(fmt::format("{} has no state vector; give --observation pixels.", task));
  }
  if (spec.discrete && !find_agent(agent).takes_discrete) {
    throw InputError(
        fmt::format("{} takes continuous actions only, and those of {} are discrete; choose one of these agents: {}.",
                    agent, task, agents_that(&AgentKind::takes_discrete)));
  }
  return agent_factory({.frame_size = spec.frame_size,
                        .actions = spec.action_size,
                        .state_size = spec.state_size,
                        .observed = observed,
                        .discrete = spec.discrete,
                        .task = task},
                       seed);
}

std::vector<std::unique_ptr<Environment>> RunConfig::make_environments(int count, Draws seeds) const {
  std::vector<std::unique_ptr<Environment>> made(count);
  for (auto& environment : made) environment = environment_factory(seeds.bits());
  return made;
}

int RunConfig::environment_threads() const { return (threads > 0 ? threads : usable_cores()) - 1; }

std::shared_ptr<Device> RunConfig::open_device() const {
  if (device == "cuda" || (device == "auto" && !cuda_problem())) {
    return cuda_device(precision == "f32" ? Precision::f32 : Precision::bf16);
  }
  return cpu_device(threads, precision == "bf16" ? Precision::bf16 : Precision::f32);
}

void RunConfig::write(const std::filesystem::path& path) const {
  nlohmann::ordered_json content{{"format", kRunFormat}, {"commit", std::string(build_commit())}};
  content.update(nlohmann::ordered_json::parse(settings.to_json()));
  if (data_bytes) content["data.memory"] = std::isinf(*data_bytes) ? "all" : fmt::format("{}", *data_bytes / 1e9);
  write_atomically(path, content.dump(2) + "\n");
}

SettingTexts read_settings(const std::filesystem::path& path, SettingTexts overrides) {
  SettingTexts texts = settings_from_file(path);
  // A run from before there was streaming held all of its data.
  if (texts.contains("format") && texts.contains("data") && !texts["data"].empty())
    texts.try_emplace("data.memory", "all");
  if (const auto format = texts.extract("format"); format && format.mapped() != std::to_string(kRunFormat)) {
    throw InputError(fmt::format("{} has format {}, and this build reads format {}; use the build that wrote it.",
                                 path.string(), format.mapped(), kRunFormat));
  }
  texts.erase("commit");
  overrides.merge(texts);
  return overrides;
}

}  // namespace bricks
