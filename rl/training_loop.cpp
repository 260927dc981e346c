#include "rl/training_loop.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "tensor/fault.h"
#include "tensor/io/npz.h"

namespace bricks {
namespace {

constexpr double kMostStaleShare = 0.03;

NamedArrays read_episode(const RunFolder& folder, const EpisodeSpan& span, const EnvironmentSpec& spec) {
  try {
    NamedArrays stacked = read_npz(folder.episode(span));
    expect_rows(stacked, span.length, blank_row(spec));
    return stacked;
  } catch (const InputError& error) {
    throw InputError(fmt::format("The replay needs {} as it was written, so put it back ({}).",
                                 folder.episode(span).string(), error.what()));
  }
}

void expect_finite_weights(const NamedArrays& arrays) {
  for (const auto& [key, array] : arrays) {
    if (key.starts_with("run/") || array.dtype() != DType::f32) continue;
    if (std::ranges::all_of(array.as<float>(), [](float value) { return std::isfinite(value); })) continue;
    throw NotFinite(fmt::format("'{}' is not finite.", key));
  }
}

}  // namespace

TrainingLoop::TrainingLoop(Trainer& trainer, RunFolder folder, std::optional<Checkpoint> checkpoint)
    : trainer_(trainer), config_(trainer.config()), folder_(std::move(folder)) {
  if (trainer.is_offline()) evaluated_at_ = -1;
  if (checkpoint) {
    logged_at_ = saved_counter(checkpoint->arrays, "run/logged_at");
    evaluated_at_ = saved_counter(checkpoint->arrays, "run/evaluated_at");
    if (config_.offline_updates > 0) offline_logged_at_ = saved_counter(checkpoint->arrays, "run/offline_logged_at");
    trainer.restore(std::move(checkpoint->arrays),
                    [&](const EpisodeSpan& span) { return read_episode(folder_, span, trainer.spec()); });
    earlier_seconds_ = checkpoint->seconds;
    step_at_log_ = trainer.step();
    updates_at_log_ = trainer.offline_updates() + trainer.online_updates();
  }
  config_.write(folder_.config());
  std::filesystem::create_directory(folder_.episodes());
  log_.emplace(folder_.path, checkpoint ? checkpoint->metrics : MetricsPosition{});
  folder_.keep_only(trainer.replay().index().episodes());
  checkpoint_time_ = trainer.replay().index().time();
  if (!checkpoint) save_checkpoint();
  since_log_.restart();
}

std::optional<Evaluation> TrainingLoop::run(const TrainingHooks& hooks) {
  try {
    return train(hooks);
  } catch (const NotFinite& error) {
    throw NotFinite(
        fmt::format("Training has diverged at step {}: {}{} The last checkpoint is intact. Lower the learning rates in "
                    "{}{}, and resume.",
                    trainer_.step(), error.what(), trainer_.learner().diagnose(), folder_.config().string(),
                    current_device()->target().precision == Precision::bf16 ? " or give --precision f32" : ""));
  }
}

std::optional<Evaluation> TrainingLoop::train(const TrainingHooks& hooks) {
  // What is due at a step happens just before leaving it. A budget that ends there thus leaves the very state that a
  // longer run has at that point.
  while (trainer_.is_offline() && !hooks.should_stop()) {
    if (trainer_.offline_updates() % config_.offline_log_every == 0) log_offline();
    save_checkpoint_if_due();
    trainer_.update_offline();
  }
  while (!trainer_.is_offline() && !trainer_.is_finished() && !hooks.should_stop()) {
    log_offline();
    if (has_passed(config_.log_every, logged_at_)) log_training();
    if (has_passed(config_.evaluate_every, evaluated_at_) && !evaluate(config_.evaluation_episodes, hooks)) break;
    save_checkpoint_if_due();
    for (FinishedEpisode& episode : trainer_.advance(hooks.should_stop)) keep(std::move(episode), hooks);
  }
  save_checkpoint();

  std::optional<Evaluation> last;
  if (trainer_.is_finished()) {
    trainer_.step() == 0 ? log_offline() : log_training();
    last = evaluate(config_.final_episodes, hooks);
  }
  writer_.finish();
  return last;
}

bool TrainingLoop::has_passed(int64_t period, int64_t last) const {
  return period > 0 && (last < 0 || trainer_.step() / period > last / period);
}

void TrainingLoop::log(Metrics metrics) {
  writer_.push([this, step = trainer_.step(), values = std::move(metrics)] { log_->write(step, values); });
}

// All of these lines are at step 0, so TensorBoard gets them against the count of updates.
void TrainingLoop::log_offline() {
  if (trainer_.offline_updates() == offline_logged_at_) return;
  offline_logged_at_ = trainer_.offline_updates();
  Metrics metrics;
  for (const auto& [key, value] : take_losses()) {
    metrics[key.starts_with("time/") ? key : "offline/" + key.substr(key.starts_with("train/") ? 6 : 0)] = value;
  }
  writer_.push([this, updates = offline_logged_at_, values = std::move(metrics)] { log_->write(0, values, updates); });
}

void TrainingLoop::log_training() {
  const double steps_per_second = static_cast<double>(trainer_.step() - step_at_log_) / since_log_.seconds();
  Metrics metrics = take_losses();
  metrics["replay/rows"] = static_cast<double>(trainer_.replay().index().size());
  metrics["time/steps_per_second"] = steps_per_second;
  log(std::move(metrics));
  logged_at_ = step_at_log_ = trainer_.step();
}

// The learner's figures since the last line, and the clock's.
Metrics TrainingLoop::take_losses() {
  trainer_.learner().expect_finite(config_.not_finite_limit);
  Metrics metrics = trainer_.learner().take_metrics();
  const int64_t updates = trainer_.offline_updates() + trainer_.online_updates();
  metrics["time/seconds"] = seconds();
  metrics["time/updates_per_second"] = static_cast<double>(updates - updates_at_log_) / since_log_.seconds();
  updates_at_log_ = updates;
  since_log_.restart();
  return metrics;
}

void TrainingLoop::keep(FinishedEpisode episode, const TrainingHooks& hooks) {
  const double score = total_reward(episode.rows);
  const auto steps = static_cast<double>((episode.span.length - 1) * trainer_.spec().action_repeat);
  writer_.push([path = folder_.episode(episode.span), rows = std::move(episode.rows)] { write_npz(path, rows); });
  episode_time_ = trainer_.replay().index().time();
  if (episode.was_cut) return;
  log({{"episode/score", score}, {"episode/steps", steps}});
  hooks.on_episode(score);
}

std::optional<Evaluation> TrainingLoop::evaluate(int episodes, const TrainingHooks& hooks) {
  std::optional<Evaluation> evaluation = trainer_.evaluator().run(episodes, hooks.should_stop);
  if (!evaluation) return evaluation;
  evaluated_at_ = trainer_.step();
  // A final score beside a report marks a finished run, so an earlier report must not stand in for the last.
  if (trainer_.is_finished()) writer_.push([report = folder_.report()] { std::filesystem::remove(report); });
  log(evaluation->metrics);
  writer_.push([write_report = hooks.write_report, pictures = evaluation->pictures] { write_report(pictures); });
  hooks.on_evaluation(*evaluation);
  return evaluation;
}

// The files of dropped episodes must stay until no checkpoint needs them. This bounds their share of the folder.
bool TrainingLoop::has_stale_episodes() const {
  const ReplayConfig& replay = trainer_.replay().config();
  const int64_t stale_rows = (episode_time_ - std::max(checkpoint_time_, replay.depth)) * replay.environments;
  if (stale_rows <= 0) return false;
  const double model_rows = trainer_.memory_bill().model / replay.row_bytes();
  return static_cast<double>(stale_rows) > kMostStaleShare * (static_cast<double>(replay.played_rows()) + model_rows);
}

void TrainingLoop::save_checkpoint_if_due() {
  const bool is_time = since_checkpoint_.seconds() >= config_.checkpoint_seconds && !is_writing_checkpoint_;
  if (!is_time && !has_stale_episodes()) return;
  // Updates that are failing may never recover, and then the checkpoint on disk is the last good one.
  if (trainer_.learner().streak() > 0) return;
  save_checkpoint();
}

// Only the copy to the host happens here.
void TrainingLoop::save_checkpoint() {
  trainer_.learner().expect_finite(config_.not_finite_limit);
  if (is_writing_checkpoint_) writer_.finish();  // The memory bill has room for one copy.
  Checkpoint checkpoint{.arrays = trainer_.save(), .seconds = seconds()};
  checkpoint.arrays["run/logged_at"] = counter_array(logged_at_);
  checkpoint.arrays["run/evaluated_at"] = counter_array(evaluated_at_);
  if (config_.offline_updates > 0) checkpoint.arrays["run/offline_logged_at"] = counter_array(offline_logged_at_);
  is_writing_checkpoint_ = true;
  writer_.push([this, saved = std::move(checkpoint), episodes = trainer_.replay().index().episodes()]() mutable {
    expect_finite_weights(saved.arrays);
    saved.metrics = log_->position();
    write_checkpoint(folder_.checkpoint(), saved);
    folder_.keep_only(episodes);
    is_writing_checkpoint_ = false;
  });
  checkpoint_time_ = trainer_.replay().index().time();
  since_checkpoint_.restart();
}

}  // namespace bricks
