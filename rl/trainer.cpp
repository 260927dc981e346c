#include "rl/trainer.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace bricks {
namespace {

void expect_sequence(const Dataset& dataset, const ReplayConfig& replay) {
  const bool crosses_episodes = replay.layout.context_rows > 0 && !replay.layout.within_episodes;
  const int64_t rows = crosses_episodes ? replay.recorded : dataset.longest_episode();
  if (rows >= replay.rows_before_sampling()) return;
  throw InputError(
      fmt::format("{} has at most {} consecutive rows, and a sequence takes {}; record longer episodes, or "
                  "lower --length.",
                  dataset.path().string(), rows, replay.rows_before_sampling()));
}

void expect_saved_rows(const NamedArrays& stacked, int64_t count, const EnvironmentSpec& spec) {
  try {
    expect_rows(stacked, count, blank_row(spec));
  } catch (const InputError& error) {
    throw InputError(fmt::format("The checkpoint's episodes do not fit config.json: {}.", error.what()));
  }
}

}  // namespace

Trainer::Trainer(RunConfig config, const NamedArrays& saved)
    : config_(std::move(config)),
      runner_(config_.make_environments(config_.environments, Draws(config_.seed, Stream::environments, 0)),
              config_.environment_threads()),
      dataset_(config_.data.empty()
                   ? Dataset()
                   : Dataset(config_.data, spec(), config_.observed, config_.environment_threads() + 1)),
      free_memory_(FreeMemory::now(saved)),
      agent_(config_.make_agent(spec())),
      replay_(plan_replay(config_, spec(), *agent_, dataset_, free_memory_)),
      policy_(*agent_, spec(), config_.environments, Mode::explore, &replay_),
      evaluator_(config_, *agent_),
      prefill_(std::max(config_.prefill,
                        (replay_.config().rows_before_sampling() - 1) * config_.environments * spec().action_repeat)),
      episodes_(config_.environments) {
  if (config_.offline_updates > 0 && config_.data.empty() && replay_.config().layout.is_read) {
    throw InputError("offline.updates needs recorded episodes; name their folder with --data.");
  }
  if (config_.offline_updates > 0) offline_.emplace(*agent_, replay_, config_.seed, Phase::offline);
  if (config_.steps > 0) online_.emplace(*agent_, replay_, config_.seed);
  auto bytes = [](const std::optional<Learner>& learner) { return learner ? learner->step().cost().bytes : 0; };
  const int64_t working = bytes(offline_) + bytes(online_) + policy_.cost().bytes + evaluator_.prepare(spec());
  bill_ = bill_for(config_, *agent_, replay_.config(), static_cast<double>(working));
  if (dataset_.rows() > 0) {  // A file is unpacked, and then made into arrays.
    bill_.other += 2 * replay_.config().row_bytes() * static_cast<double>(dataset_.rows_of(dataset_.largest_file()));
  }
  expect_room(replay_.config(), bill_, free_memory_);
  if (!config_.data.empty()) load_data(saved);
  const std::vector<float> no_actions(static_cast<size_t>(config_.environments) * spec().action_size);
  runner_.start(no_actions);
  record(make_rows(runner_.wait(), no_actions));
}

void Trainer::load_data(const NamedArrays& saved) {
  feeder_.emplace(dataset_, replay_, agent_->study(dataset_, saved),
                  FeederConfig{config_.seed, config_.data_reuse, config_.environment_threads() + 1});
  if (offline_ && replay_.config().layout.is_read) expect_sequence(dataset_, replay_.config());
}

void Trainer::update(Learner& learner) {
  learner.update();
  if (feeder_) feeder_->keep_up(offline_updates() + online_updates());
}

// A function of the step alone, so a resumed run owes exactly what an unbroken one would.
int64_t Trainer::updates_due() const {
  if (!is_prefilled()) return 0;
  const int64_t agent_steps = (step_ - prefill_) / spec().action_repeat;
  const double replayed_rows = static_cast<double>(agent_steps) * config_.train_ratio;
  return config_.pretrain + static_cast<int64_t>(replayed_rows / (config_.batch * config_.length));
}

bool Trainer::update_until(int64_t updates, const std::function<bool()>& should_stop) {
  while (online_->updates() < updates) {
    if (should_stop()) return false;
    update(*online_);
  }
  return true;
}

std::vector<FinishedEpisode> Trainer::advance(const std::function<bool()>& should_stop) {
  offline_.reset();
  if (is_prefilled() && !update_until(config_.pretrain, should_stop)) return {};
  if (arrived_.empty()) {
    // The action is read back before the updates are queued behind it. A GPU then works on them while the host steps
    // the environments and queues the next frames.
    const Array actions = choose_actions();
    runner_.start(actions.as<float>());
    update_until(updates_due(), should_stop);
    arrived_ = make_rows(runner_.wait(), actions.as<float>());
  }
  if (!update_until(updates_due(), should_stop)) return {};
  return record(std::exchange(arrived_, {}));
}

Array Trainer::choose_actions() {
  const int64_t time = replay_.index().time();
  if (!is_prefilled()) {
    Draws draws(config_.seed, Stream::prefill, time);
    Array actions(DType::f32, {config_.environments, spec().action_size});
    draw_actions(spec(), draws, actions.as<float>());
    return actions;
  }
  Rows latest;
  for (Episode& episode : episodes_) latest.push_back(episode.latest());
  // The policy takes over in mid-episode, from its initial state.
  return policy_.act(latest, !std::exchange(has_acted_, true), Draws(config_.seed, Stream::acting, time).seed());
}

// An environment that could not be restored has started afresh. What it had played ends as at a time limit.
FinishedEpisode Trainer::cut_episode(int environment) {
  Episode& episode = episodes_[environment];
  episode.latest().at("is_last").as<bool>()[0] = true;
  replay_.revise_latest(environment, episode.latest());
  return {.span = replay_.index().latest(environment), .rows = episode.stacked(), .was_cut = true};
}

std::vector<FinishedEpisode> Trainer::record(Rows rows) {
  std::vector<FinishedEpisode> finished;
  for (int environment = 0; environment < config_.environments; ++environment) {
    const bool is_running = episodes_[environment].size() > 0 && !is_last(episodes_[environment].latest());
    if (is_running && is_first(rows[environment])) finished.push_back(cut_episode(environment));
  }
  replay_.add(rows);
  for (int environment = 0; environment < config_.environments; ++environment) {
    Episode& episode = episodes_[environment];
    if (is_first(rows[environment])) {
      episode = {};
    } else {
      step_ += spec().action_repeat;
    }
    episode.add(std::move(rows[environment]));
    if (is_last(episode.latest())) finished.push_back({replay_.index().latest(environment), episode.stacked()});
  }
  return finished;
}

NamedArrays Trainer::save() const {
  NamedArrays saved = read_variables(agent_->variables());
  saved["run/step"] = counter_array(step_);
  saved["run/has_acted"] = counter_array(has_acted_ ? 1 : 0);
  add_under("run/environments/", runner_.save(), saved);
  add_under("run/replay/", replay_.save(), saved);
  if (offline_) add_under("run/offline/", offline_->save(), saved);
  if (online_) add_under("run/learner/", online_->save(), saved);
  if (feeder_) saved["run/data_checksum"] = counter_array(feeder_->checksum());
  if (is_streaming()) saved["run/data_rows_held"] = counter_array(replay_.config().recorded);
  add_under("run/policy/", read_variables(policy_.state()), saved);
  add_under("run/arrived/", stack_rows(arrived_), saved);
  for (int environment = 0; environment < config_.environments; ++environment) {
    add_under(fmt::format("run/episodes/{}/", environment), episodes_[environment].stacked(), saved);
  }
  return saved;
}

void Trainer::expect_same_data(const NamedArrays& saved) const {
  auto counter = [&](const char* key) { return saved.contains(key) ? saved_counter(saved, key) : 0; };
  const int64_t held = counter("run/data_rows_held");
  if (feeder_ && held != (is_streaming() ? replay_.config().recorded : 0)) {
    throw InputError(
        fmt::format("This run held {} of the rows of {:?} at once, and would now hold {}; resume it with the "
                    "episodes and the data.memory that it began with.",
                    held == 0 ? "all" : std::to_string(held), config_.data.string(), replay_.config().recorded));
  }
  if (counter("run/data_checksum") == (feeder_ ? feeder_->checksum() : 0)) return;
  throw InputError(
      fmt::format("{:?} does not hold the episodes that this run began with; put them back as they were, "
                  "or name their new place with --data.",
                  config_.data.string()));
}

void Trainer::restore(NamedArrays saved, const EpisodeReader& read_episode) {
  expect_same_data(saved);
  write_variables(agent_->variables(), saved);
  step_ = saved_counter(saved, "run/step");
  has_acted_ = saved_counter(saved, "run/has_acted") != 0;
  runner_.restore(part_under("run/environments/", saved));
  const NamedArrays offline = part_under("run/offline/", saved), online = part_under("run/learner/", saved);
  if (offline.empty()) offline_.reset();
  if (offline_) offline_->restore(offline);
  // A run whose budget was 0 steps had no online learner.
  if (online_ && (!offline_ || !online.empty())) online_->restore(online);
  write_variables(policy_.state(), part_under("run/policy/", saved));
  arrived_.clear();
  if (const NamedArrays arrived = part_under("run/arrived/", saved); !arrived.empty()) {
    expect_saved_rows(arrived, config_.environments, spec());
    for (int environment = 0; environment < config_.environments; ++environment) {
      arrived_.push_back(row_of(arrived, environment));
    }
  }
  if (feeder_) feeder_->keep_up(offline_updates() + online_updates());
  replay_.restore(take_under("run/replay/", saved), [&](const EpisodeSpan& span) {
    if (span.start + span.length < replay_.index().time()) return read_episode(span);
    NamedArrays latest = take_under(fmt::format("run/episodes/{}/", span.environment), saved);
    expect_saved_rows(latest, span.length, spec());
    Episode& episode = episodes_[span.environment] = {};
    for (int64_t row = 0; row < span.length; ++row) episode.add(row_of(latest, row));
    return latest;
  });
}

}  // namespace bricks
