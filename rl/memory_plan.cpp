#include "rl/memory_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "rl/evaluation.h"
#include "rl/progress.h"
#include "tensor/io/machine.h"

namespace bricks {
namespace {

constexpr double kDataShare = 0.5;  // Of the memory that the model and the played rows leave.
// Traced graphs, the report, and what the allocator keeps; and each thread's tiles, patches and stack.
constexpr double kProgramBytes = 64e6, kThreadBytes = 2e6;
constexpr int64_t kLikelyRows = 10'000;  // The most that an episode is expected to have, if it can end early.

double bytes_in(const NamedArrays& arrays) {
  size_t bytes = 0;
  for (const auto& [key, array] : arrays) bytes += array.bytes().size();
  return static_cast<double>(bytes);
}

// Of the device's memory, for one row.
double row_cost(const ReplayConfig& replay, const FreeMemory& free) {
  return replay.row_bytes() + (free.host ? 0 : replay.changing_row_bytes());
}

double device_bytes(const MemoryBill& bill, const FreeMemory& free) {
  return bill.total() - (free.host ? bill.on_host() : 0);
}

// When an episode is dropped, enough must remain to sample from.
int64_t least_depth(const ReplayConfig& replay) {
  const int64_t episode_rows = int64_t{replay.spec.episode_length} + 1;
  return episode_rows + std::max<int64_t>(episode_rows, replay.window());
}

double episode_bytes(const RunConfig& config, const ReplayConfig& replay) {
  int64_t rows = int64_t{replay.spec.episode_length} + 1;
  if (replay.spec.can_terminate) rows = std::min(rows, kLikelyRows);
  // An episode in play is copied for a checkpoint or for its file, and once more as that is encoded.
  const int64_t held =
      (2 * replay.environments + 1) * std::min(rows, replay.depth) + Evaluator::rows_held(config, rows);
  return static_cast<double>(held) * bytes_in(blank_row(replay.spec));
}

int64_t plan_depth(const RunConfig& config, const ReplayConfig& replay) {
  const EnvironmentSpec& spec = replay.spec;
  const int64_t steps_each = config.steps / (int64_t{config.environments} * spec.action_repeat) + 1;
  // Each episode adds its first row, and where episodes can end early, each may have a single step.
  const int64_t most = 2 * steps_each + 1;
  const int64_t needed =
      spec.can_terminate || !spec.resumable ? most : steps_each + steps_each / spec.episode_length + 1;
  const int64_t least = least_depth(replay), allowed = config.replay_capacity / config.environments;
  if (allowed >= std::min(needed, least)) return std::min(allowed, std::clamp(least, needed, most));
  throw InputError(fmt::format("A replay.capacity of {} is too small for {} environments; raise it to {} or more.",
                               config.replay_capacity, config.environments, least * config.environments));
}

// In whole megabytes, so that it reads well in config.json.
double choose_data_bytes(const ReplayConfig& replay, const Dataset& dataset, double room, const FreeMemory& free) {
  const double rows = kDataShare * room / row_cost(replay, free);
  if (static_cast<double>(dataset.rows()) <= rows) return INFINITY;
  return 1e6 * std::max(1.0, std::floor(rows * replay.row_bytes() / 1e6));
}

int64_t recorded_rows(const ReplayConfig& replay, const Dataset& dataset, double data_bytes) {
  const auto most = static_cast<double>(std::min<int64_t>(dataset.rows(), INT32_MAX - replay.played_rows()));
  const auto rows = static_cast<int64_t>(std::min(most, std::round(data_bytes) / replay.row_bytes()));
  const size_t largest = dataset.largest_file();
  if (rows >= dataset.rows_of(largest)) return rows;
  throw InputError(fmt::format("The episode {} takes {}, and data.memory allows {}; raise that, or divide the file.",
                               dataset.files()[largest].string(),
                               bytes_text(static_cast<double>(dataset.rows_of(largest)) * replay.row_bytes()),
                               bytes_text(data_bytes)));
}

}  // namespace

FreeMemory FreeMemory::now(const NamedArrays& checkpoint) {
  FreeMemory free{.device = static_cast<double>(current_device()->available_bytes()), .host = {}};
  if (current_device()->target().gpu) free.host = static_cast<double>(available_memory());
  (free.host ? *free.host : free.device) += bytes_in(checkpoint);
  return free;
}

MemoryBill bill_for(const RunConfig& config, const Agent& agent, const ReplayConfig& replay, double working_bytes) {
  const auto model = static_cast<double>(bytes_of(agent.variables()));
  return {
      .model = model,
      .replay = replay.bytes(),
      .working = working_bytes,
      .checkpoint = model + replay.changing_row_bytes() * static_cast<double>(replay.played_rows() + replay.recorded),
      .other = kProgramBytes + kThreadBytes * config.environment_threads() + episode_bytes(config, replay)};
}

ReplayConfig plan_replay(RunConfig& config, const EnvironmentSpec& spec, const Agent& agent, const Dataset& dataset,
                         const FreeMemory& free) {
  ReplayConfig replay{.spec = spec,
                      .environments = config.environments,
                      .batch = config.batch,
                      .length = config.length,
                      .layout = agent.replay_layout()};
  if (replay.layout.within_episodes && replay.length - 1 > spec.episode_length) {
    throw InputError(
        fmt::format("An episode has only {} rows; lower --length to that or less.", spec.episode_length + 1));
  }
  replay.depth = plan_depth(config, replay);
  const MemoryBill played = bill_for(config, agent, replay, 0);
  expect_room(replay, played, free);
  if (dataset.rows() == 0) return replay;

  if (!config.data_bytes)
    config.data_bytes = choose_data_bytes(replay, dataset, free.device - device_bytes(played, free), free);
  replay.recorded = recorded_rows(replay, dataset, *config.data_bytes);
  expect_room(replay, bill_for(config, agent, replay, 0), free);
  return replay;
}

void expect_room(const ReplayConfig& replay, const MemoryBill& bill, const FreeMemory& free) {
  if (free.host && bill.on_host() > *free.host) {
    throw InputError(fmt::format(
        "Episodes and checkpoints need {} of the host's memory, but {} are free; lower --envs, --replay.capacity or "
        "--data.memory.",
        bytes_text(bill.on_host()), bytes_text(*free.host)));
  }
  const double needed = device_bytes(bill, free), cost = row_cost(replay, free);
  if (needed <= free.device) return;
  const double recorded = cost * static_cast<double>(replay.recorded),
               played = cost * static_cast<double>(replay.played_rows());
  const double room = free.device - (needed - recorded - played);  // For those two.
  const int64_t capacity = static_cast<int64_t>(0.8 * (room - recorded) / cost / 1000) * 1000;
  std::string remedy = "lower --batch, --length or --envs, or choose a smaller --preset";
  if (recorded > played && room > played) {
    remedy =
        fmt::format("--data takes {}, so give a lower --data.memory, and the rest is streamed", bytes_text(recorded));
  } else if (capacity >= least_depth(replay) * replay.environments) {
    remedy = fmt::format("its replay of {} agent steps takes {}, so lower --replay.capacity to {} or less",
                         replay.played_rows(), bytes_text(played), capacity);
  }
  throw InputError(fmt::format("The run needs at least {} of memory, but {} are free; {}.", bytes_text(needed),
                               bytes_text(free.device), remedy));
}

}  // namespace bricks
