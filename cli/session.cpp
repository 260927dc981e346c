#include "cli/session.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <ctime>
#include <numeric>

#include "cli/report/chart.h"
#include "cli/run_identity.h"
#include "cli/run_report.h"
#include "envs/prompts.h"
#include "rl/progress.h"

namespace bricks {
namespace {

std::atomic<int64_t> signalled_at = 0;  // Calendar seconds.

// The first Ctrl-C or SIGTERM asks for a checkpoint. A later Ctrl-C ends the process at once, which is safe too; but
// not within a second, because `timeout` and job schedulers signal a process and then its whole group.
void on_signal(int signal) {
  const int64_t now = std::time(nullptr);
  int64_t first = 0;
  if (!signalled_at.compare_exchange_strong(first, now) && signal == SIGINT && now > first + 1) _exit(128 + SIGINT);
}

void announce(const Trainer& trainer) {
  const RunConfig& config = trainer.config();
  const MemoryBill& bill = trainer.memory_bill();
  fmt::print(stderr, "Training   {} ({}) on {}, seed {}, from step {} to {}\n", config.agent,
             to_string(config.settings.preset()), config.task, config.seed, trainer.step(), config.steps);
  if (const Dataset& data = trainer.dataset(); data.rows() > 0) {
    fmt::print(stderr, "Data       {} episodes, {} rows; {} of {} offline updates are done\n", data.episodes(),
               data.rows(), trainer.offline_updates(), config.offline_updates);
    for (const auto& [doubt, file] : data.doubts())
      fmt::print(stderr, "Note       {}, as in {:?}\n", doubt, file.string());
  }
  fmt::print(stderr, "Device     {}\n", current_device()->description());
  fmt::print(stderr, "Model      {} parameters", short_number(static_cast<double>(trainer.agent().parameter_count())));
  if (config.train_ratio > 0 && config.steps > 0) {
    fmt::print(stderr, ", one update per {:.3g} steps",
               config.batch * config.length * trainer.spec().action_repeat / config.train_ratio);
  }
  fmt::print(stderr, "\nMemory     {}: model and optimiser {}, working {}, replay {}, checkpoint {}, other {}\n",
             bytes_text(bill.total()), bytes_text(bill.model), bytes_text(bill.working), bytes_text(bill.replay),
             bytes_text(bill.checkpoint), bytes_text(bill.other));
}

// The figures of the progress line.
class ProgressMeter {
 public:
  explicit ProgressMeter(Trainer& trainer)
      : trainer_(trainer), first_step_(trainer.step()), first_offline_update_(trainer.offline_updates()) {}

  void add_score(double score) {
    scores_.push_back(score);
    if (std::ssize(scores_) > trainer_.config().environments) scores_.pop_front();
  }

  Progress read() {
    if (trainer_.is_offline() || trainer_.config().steps == 0) return read_offline();
    Progress progress{.step = trainer_.step(), .budget = trainer_.config().steps, .score = {}, .steps_per_second = {}};
    if (!scores_.empty()) {
      progress.score = std::reduce(scores_.begin(), scores_.end()) / static_cast<double>(scores_.size());
    }
    // Prefill and pretraining say nothing about the time left.
    if (trainer_.config().train_ratio > 0 && trainer_.online_updates() <= trainer_.config().pretrain) {
      first_step_ = progress.step;
      since_first_step_.restart();
    } else {
      progress.steps_per_second = static_cast<double>(progress.step - first_step_) / since_first_step_.seconds();
    }
    return progress;
  }

 private:
  Progress read_offline() {
    since_first_step_.restart();
    const int64_t updates = trainer_.offline_updates();
    return {.step = updates,
            .budget = trainer_.config().offline_updates,
            .score = {},
            .steps_per_second = static_cast<double>(updates - first_offline_update_) / since_start_.seconds(),
            .unit = "updates"};
  }

  Trainer& trainer_;
  std::deque<double> scores_;
  int64_t first_step_, first_offline_update_;
  Stopwatch since_first_step_, since_start_;
};

}  // namespace

std::string evaluation_text(const Evaluation& evaluation) {
  const Metrics& metrics = evaluation.metrics;
  const size_t episodes = evaluation.returns.size();
  std::string text =
      fmt::format("return {:.1f} over {} episode{}", metrics.at("eval/score"), episodes, episodes == 1 ? "" : "s");
  if (metrics.contains("mask/iou")) text += fmt::format(", mask overlap {:.2f}", metrics.at("mask/iou"));
  return text;
}

void add_evaluation(const Evaluation& evaluation, const std::string& task, Reply& reply) {
  const double mean_return = evaluation.metrics.at("eval/score");
  reply.json["returns"] = evaluation.returns;
  reply.json["mean_return"] = mean_return;
  if (const TaskPrompt* constants = find_prompt(task)) {
    const NormalisedScore score = normalised_score(*constants, mean_return);
    reply.json["paper_score"] = score.paper;
    reply.json["measured_score"] = score.measured;
    const auto rounded = [](double value) { return std::round(100 * value) / 100 + 0.0; };  // Never -0.00.
    reply.text += fmt::format(
        "Normalised score {:.2f} by the paper's returns (random {}, expert {}); {:.2f} by the measured random "
        "{:.0f}.\n",
        rounded(score.paper), constants->random, constants->expert, rounded(score.measured),
        constants->measured_random);
  }
  for (const auto& [name, value] : evaluation.metrics) reply.json[name] = value;
}

std::string next_stage_text(const RunFolder& folder) {
  return fmt::format(
      "This run holds a world model and no policy yet. Next: bricks train --from {} --prompt TEXT --out DIR",
      shell_word(folder.path));
}

std::string shell_word(const std::filesystem::path& path) {
  std::string quoted = "'";
  bool is_plain = !path.empty();
  for (const unsigned char letter : path.string()) {
    is_plain = is_plain && (std::isalnum(letter) != 0 || std::strchr("/._-+=:,@", letter) != nullptr);
    quoted += letter == '\'' ? "'\\''" : std::string(1, static_cast<char>(letter));
  }
  return is_plain ? path.string() : quoted + "'";
}

Reply run_session(const Request& request, Trainer& trainer, std::optional<Checkpoint> checkpoint) {
  const RunConfig& config = trainer.config();
  const RunFolder folder{request.folder};
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, on_signal);
  TrainingLoop loop(trainer, folder, std::move(checkpoint));
  announce(trainer);

  ProgressBar bar;
  ProgressMeter meter(trainer);
  const std::optional<Evaluation> last = loop.run({
      .should_stop =
          [&] {
            bar.show(meter.read());  // Here, so that the line also moves during long runs of updates.
            return signalled_at != 0 || request.since_start.seconds() >= request.time_limit.value_or(INFINITY);
          },
      .on_episode = [&](double score) { meter.add_score(score); },
      .on_evaluation =
          [&](const Evaluation& evaluation) {
            if (trainer.is_finished()) return;
            bar.print(fmt::format("Step {:<7} {}", trainer.step(), evaluation_text(evaluation)));
          },
      .write_report = [&](const NamedArrays& pictures) { write_run_report(folder, config, pictures); },
  });
  if (trainer.is_offline() || !std::filesystem::exists(folder.report())) write_run_report(folder, config, {});

  Reply reply;
  reply.json = {{"folder", folder.path.string()}, {"finished", last.has_value()},
                {"step", trainer.step()},         {"updates", trainer.online_updates()},
                {"seconds", loop.seconds()},      {"report", folder.report().string()}};
  if (config.offline_updates > 0) reply.json["offline_updates"] = trainer.offline_updates();
  if (last) {
    std::vector<std::string> work;
    if (config.offline_updates > 0) work.push_back(fmt::format("{} offline updates", config.offline_updates));
    if (trainer.step() > 0) work.push_back(fmt::format("{} steps", trainer.step()));
    reply.text = fmt::format("Finished {} in {}", fmt::join(work, " and "), duration_text(loop.seconds()));
    if (has_policy(resolved_settings(config))) {
      reply.text += fmt::format(": {}.\n", evaluation_text(*last));
      add_evaluation(*last, config.task, reply);
    } else {
      reply.text += ".\n" + next_stage_text(folder) + "\n";
    }
    reply.text += fmt::format("The report is {}\n", folder.report().string());
  } else {
    const std::string place =
        trainer.is_offline() ? fmt::format("offline update {} of {}", trainer.offline_updates(), config.offline_updates)
                             : fmt::format("step {} of {}", trainer.step(), config.steps);
    reply.text = fmt::format("Stopped {} at {}. Go on with: bricks resume {}\n",
                             signalled_at != 0 ? "on request" : "by the time limit", place, shell_word(folder.path));
  }
  return reply;
}

}  // namespace bricks
