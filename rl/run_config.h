#pragma once

#include <filesystem>
#include <optional>

#include "envs/environment.h"
#include "rl/agent.h"
#include "rl/draws.h"
#include "tensor/device.h"

namespace bricks {

using EnvironmentFactory = std::function<std::unique_ptr<Environment>(uint64_t seed)>;

// All that defines a run. Steps are simulator steps; `bricks list settings` gives the meaning of each field.
struct RunConfig {
  // Declares every setting of the chosen agent and of the training loop. Throws InputError for an unknown name or a
  // bad value, and allocates nothing.
  explicit RunConfig(SettingTexts given = {});

  Settings settings;
  std::string agent, task;
  Observed observed;
  int64_t seed, steps;
  std::string device, precision;
  int threads;

  int action_repeat, environments, batch, length;
  int64_t prefill, pretrain, replay_capacity;
  double train_ratio;

  std::filesystem::path data;  // Absolute, or empty.
  // The most bytes of it that are held at once, which may be infinite. If none is given, the trainer chooses.
  std::optional<double> data_bytes;
  double data_reuse;
  int64_t offline_updates, offline_log_every;

  int64_t evaluate_every, log_every, not_finite_limit;
  int evaluation_episodes, final_episodes;
  double checkpoint_seconds;

  AgentFactory agent_factory;
  EnvironmentFactory environment_factory;  // Replace it to train on an environment of your own.

  // Throws InputError if the environment lacks what is to be observed, or the agent cannot take its actions.
  std::unique_ptr<Agent> make_agent(const EnvironmentSpec& spec) const;
  // `count` environments with seeds of their own, drawn from `seeds`.
  std::vector<std::unique_ptr<Environment>> make_environments(int count, Draws seeds) const;
  int environment_threads() const;              // Beside the calling one.
  std::shared_ptr<Device> open_device() const;  // Throws InputError if a GPU is asked for and cannot be used.

  void write(const std::filesystem::path& path) const;  // As config.json.
};

inline constexpr int kMostEpisodes = 1000;  // In one evaluation.

// The settings in a JSON file, which may be a run's own config.json, overridden by `overrides`.
SettingTexts read_settings(const std::filesystem::path& path, SettingTexts overrides = {});

}  // namespace bricks
