#include "cli/run_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "cli/report/clip_panels.h"
#include "cli/report/page.h"
#include "cli/run_identity.h"
#include "envs/prompts.h"
#include "rl/evaluation.h"
#include "rl/progress.h"

namespace bricks {
namespace {

using History = std::map<std::string, MetricSeries>;
using Labels = std::vector<std::pair<std::string, std::string>>;  // A key, and what the reader sees for it.

// Episodes that end on the same step become one point: their mean, with a band from the worst to the best.
Curve curve_of(const MetricSeries& series, const std::string& label) {
  Curve curve{.label = label, .x = {}, .y = {}};
  for (size_t first = 0, last = 0; first < series.steps.size(); first = last) {
    while (last < series.steps.size() && series.steps[last] == series.steps[first]) ++last;
    const std::span values = std::span(series.values).subspan(first, last - first);
    curve.x.push_back(static_cast<double>(series.steps[first]));
    curve.y.push_back(std::reduce(values.begin(), values.end()) / static_cast<double>(values.size()));
    curve.low.push_back(std::ranges::min(values));
    curve.high.push_back(std::ranges::max(values));
  }
  if (curve.x.size() == series.steps.size()) curve.low = curve.high = {};
  return curve;
}

// Adds nothing if the run has logged none of the keys.
void add_chart(const History& history, Chart chart, const Labels& labels, Page& page) {
  for (const auto& [key, label] : labels) {
    if (history.contains(key)) chart.curves.push_back(curve_of(history.at(key), label));
  }
  chart.x_label = "simulator steps";
  // A run that has only learnt offline has one point, at step 0, which its figures give.
  if (std::ranges::any_of(chart.curves, [](const Curve& curve) { return curve.x.back() > 0; }))
    page.charts.push_back(std::move(chart));
}

// The losses under `prefix`, by their last word: "loss/agent/dynamics" shares a chart with "loss/background/dynamics".
std::map<std::string, Labels> loss_terms(const History& history, const std::string& prefix) {
  std::map<std::string, Labels> terms;
  for (const auto& [key, series] : history) {
    if (key.starts_with(prefix)) terms[key.substr(key.rfind('/') + 1)].emplace_back(key, key);
  }
  return terms;
}

// Offline lines are all at step 0, and each has every key.
void add_offline_charts(const History& history, Page& page) {
  for (const auto& [term, labels] : loss_terms(history, "offline/loss/")) {
    Chart& chart = page.charts.emplace_back(Chart{.title = "Offline loss: " + term, .curves = {}});
    chart.x_label = "offline updates";
    for (const auto& [key, label] : labels) {
      chart.curves.push_back({.label = label, .x = history.at("offline/updates").values, .y = history.at(key).values});
    }
  }
}

void add_charts(const History& history, Page& page) {
  add_chart(history, {.title = "Return", .curves = {}},
            {{"eval/score", "evaluation"}, {"episode/score", "training episodes"}}, page);
  add_chart(
      history,
      {.title = "Mask",
       .curves = {},
       .caption = "Overlap is intersection over union with the simulator's body pixels, which training never sees."},
      {{"mask/iou", "overlap with the body"}, {"mask/off_body", "mean mask off the body"}}, page);
  add_chart(history,
            {.title = "Open-loop error",
             .curves = {},
             .caption = fmt::format("Mean squared pixel error over {} predicted frames, after {} observed ones.",
                                    kScoredFrames, kContextFrames)},
            {{"openloop/error", "model"}, {"openloop/repeat_error", "repeating the last frame"}}, page);
  add_offline_charts(history, page);
  for (const auto& [term, labels] : loss_terms(history, "loss/")) {
    add_chart(history, {.title = "Loss: " + term, .curves = {}}, labels, page);
  }
}

void add_figures(const History& history, const std::string& task, Page& page) {
  auto latest = [&](const char* key) { return history.at(key).values.back(); };
  if (history.contains("eval/score")) {
    std::string note =
        latest("eval/episodes") == 1 ? "one episode" : fmt::format("mean of {} episodes", latest("eval/episodes"));
    if (const int64_t step = history.at("eval/score").steps.back(); step > 0) note += fmt::format(" at step {}", step);
    page.figures.push_back({"Evaluation return", short_number(latest("eval/score")), note});
    if (const TaskPrompt* constants = find_prompt(task)) {
      const NormalisedScore score = normalised_score(*constants, latest("eval/score"));
      const auto add_score = [&](const char* label, double value, double random) {
        page.figures.push_back({label, fmt::format("{:.2f}", value),
                                fmt::format("random {:.0f}, expert {:.0f}", random, constants->expert)});
      };
      add_score("Score (paper)", score.paper, constants->random);
      add_score("Score (measured)", score.measured, constants->measured_random);
    }
  }
  if (history.contains("mask/iou")) {
    page.figures.push_back({"Mask overlap", fmt::format("{:.2f}", latest("mask/iou")),
                            fmt::format("{:.3f} off the body", latest("mask/off_body"))});
  }
  if (history.contains("openloop/error")) {
    page.figures.push_back({"Open-loop error", fmt::format("{:.4f}", latest("openloop/error")),
                            fmt::format("{:.4f} by repeating the last frame", latest("openloop/repeat_error"))});
  }
  double updates = 0;
  for (const char* key : {"offline/updates", "train/updates"}) updates += history.contains(key) ? latest(key) : 0;
  if (updates > 0) {
    page.figures.push_back(
        {"Training time", duration_text(latest("time/seconds")), short_number(updates) + " updates"});
  }
}

Animation open_loop_animation(const NamedArrays& pictures) {
  Animation animation{
      .title = "What the model predicts",
      .rows = {},
      .caption = fmt::format("Clips from the latest evaluation. The model sees {} frames, and then only the actions.",
                             kContextFrames),
      .first_predicted_frame = kContextFrames};
  for (int64_t index = 0; index < pictures.at("truth").shape()[0]; ++index) {
    NamedArrays clip;
    for (const auto& [key, all] : pictures) {
      clip[key] = reshaped(array_rows(all, index, index + 1), {all.shape().begin() + 1, all.shape().end()});
    }
    animation.rows.push_back(clip_panels(clip));
  }
  return animation;
}

std::string subtitle(const RunConfig& config) {
  const bool is_online = config.steps > 0;
  std::string text =
      fmt::format("Preset {}, seed {}, a budget of {} {}", to_string(config.settings.preset()), config.seed,
                  short_number(static_cast<double>(is_online ? config.steps : config.offline_updates)),
                  is_online ? "steps" : "offline updates");
  for (const Setting& setting : config.settings.declared()) {
    const std::string value = to_string(setting.value);
    if (setting.name == "prompt" && !value.empty()) text += fmt::format(", prompted with “{}”", value);
  }
  return text;
}

}  // namespace

bool has_policy(const SettingTexts& resolved) { return !resolved.contains("stage") || resolved.at("stage") != "1"; }

void write_run_report(const RunFolder& folder, const RunConfig& config, const NamedArrays& pictures) {
  History history = read_metrics(folder.metrics());
  if (!has_policy(resolved_settings(config))) history.erase("eval/score");
  Page page{.title = fmt::format("{} on {}", config.agent, config.task), .subtitle = subtitle(config)};
  add_figures(history, config.task, page);
  add_charts(history, page);
  if (!pictures.empty()) page.animations.push_back(open_loop_animation(pictures));
  for (const Setting& setting : config.settings.declared()) {
    page.settings.emplace_back(setting.name, to_string(setting.value));
  }
  write_page(folder.report(), page);
}

}  // namespace bricks
