// How well frames are reconstructed and predicted (DLPWM's Table 1), and how well particles follow the objects.
#include "rl/analysis/prediction.h"

#include <fmt/core.h>

#include "cli/analysis/episodes.h"
#include "cli/report/clip_panels.h"
#include "rl/analysis/clips.h"
#include "rl/analysis/tracking.h"
#include "rl/evaluation.h"
#include "rl/progress.h"

namespace bricks {
namespace {

namespace fs = std::filesystem;

constexpr int kObservedFrames = 10, kClips = 100;

struct Score {
  const char *key, *label;
  int decimals;
};
constexpr std::array<Score, 4> kScores{
    {{"ssim", "SSIM", 4}, {"lpips", "LPIPS", 4}, {"error", "Squared error", 5}, {"object_error", "On objects", 5}}};

struct Plan {
  int clips, episodes, length;
  std::optional<Lpips> lpips;
};

// What the clips of one task gave.
struct Findings {
  std::map<std::string, Tally> scores;  // By the keys of score_frames().
  std::vector<Tally> followed;          // For each object, if the agent has particles.
  std::vector<std::vector<Panel>> shown;
};

std::optional<Lpips> find_lpips(const Request& request) {
  if (request.analysis.lpips) return Lpips(*request.analysis.lpips);
  const fs::path beside_program = fs::read_symlink("/proc/self/exe").replace_filename("lpips.safetensors");
  return fs::exists(beside_program) ? std::optional(Lpips(beside_program)) : std::nullopt;
}

// Clip c is of episode c modulo their number.
std::span<const Row> cut_clip(const std::vector<Rows>& episodes, int clip, const Plan& plan) {
  const Rows& episode = episodes[clip % episodes.size()];
  if (std::ssize(episode) < plan.length) {
    throw InputError(fmt::format("An episode has {} frames, too few to observe {} and imagine {}; lower --horizon.",
                                 episode.size(), kObservedFrames, plan.length - kObservedFrames));
  }
  return std::span(episode).subspan(clip_start(std::ssize(episode), plan.length, clip, plan.clips), plan.length);
}

Findings study(const SavedRun& run, const Request& request, const std::string& task, const Plan& plan) {
  const std::vector<Rows> episodes = play_episodes(run, request, task, plan.episodes);
  const std::span example = cut_clip(episodes, 0, plan);
  const bool has_objects = example[0].contains("object_mask");
  const ClipPredictor predict(*run.agent, example, kObservedFrames, prediction_key(run),
                              [&](const NamedTensors& predicted, const NamedTensors& clip) {
                                NamedTensors results =
                                    score_frames(predicted.at("prediction"), predicted.at("truth"),
                                                 has_objects ? clip.at("object_mask") : Tensor(), kObservedFrames,
                                                 plan.lpips ? &*plan.lpips : nullptr);
                                results.merge(for_display(predicted));
                                return results;
                              });
  Findings findings;
  std::optional<ClipPredictor> track;  // It sees every frame.
  if (has_objects && predicts(run, "particles/position")) {
    findings.followed.resize(example[0].at("object_contact").size());
    track.emplace(
        *run.agent, example, plan.length, prediction_key(run), [](NamedTensors predicted, const NamedTensors&) {
          return NamedTensors{*predicted.find("particles/position"), *predicted.find("particles/transparency")};
        });
  }

  ProgressBar bar;
  const Stopwatch stopwatch;
  for (int index = 0; index < plan.clips; ++index) {
    const std::span clip = cut_clip(episodes, index, plan);
    const size_t episode = index % episodes.size();
    const NamedArrays results = predict(clip);
    for (const auto& [key, values] : results) {
      if (key.starts_with("model/") || key.starts_with("repeat/")) findings.scores[key].add(episode, values.floats());
    }
    const NamedArrays particles = track ? (*track)(clip) : NamedArrays();
    for (int64_t object = 0; object < std::ssize(findings.followed); ++object) {
      findings.followed[object].add(episode, frames_followed(particles, clip, object));
    }
    if (index * kShownClips >= std::ssize(findings.shown) * plan.clips) findings.shown.push_back(clip_panels(results));
    bar.show({.step = index + 1,
              .budget = plan.clips,
              .score = {},
              .steps_per_second = (index + 1) / stopwatch.seconds(),
              .unit = "clips"});
  }
  return findings;
}

void add_scores(const std::string& task, const Findings& findings, const Plan& plan, AnalysisResult& result) {
  struct Line {
    std::string key, label, source;
    int start, stop;
  };
  const std::vector<Line> lines{{"reconstruction", "Reconstruction", "model/", 0, kObservedFrames},
                                {"prediction", "Prediction", "model/", kObservedFrames, plan.length},
                                {"repeat", "Repeating the last frame", "repeat/", kObservedFrames, plan.length}};
  Table table{.title = "Frames of " + task,
              .columns = {""},
              .caption = fmt::format("{} clips of {} held-out episodes, with 95% intervals over the episodes. SSIM is "
                                     "better when higher, and the others when lower.",
                                     plan.clips, plan.episodes)};
  for (const Line& line : lines) table.rows.push_back({line.label});
  for (const Score& score : kScores) {
    table.columns.emplace_back(score.label);
    Chart chart{.title = fmt::format("{}: {}", task, score.label), .curves = {}, .x_label = "imagined steps"};
    for (size_t row = 0; row < lines.size(); ++row) {
      const Line& line = lines[row];
      Json& json = result.json["tasks"][task][line.key][score.key];  // Null if it is unavailable.
      const auto tally = findings.scores.find(line.source + score.key);
      const Estimate found = tally == findings.scores.end() ? Estimate() : tally->second.over(line.start, line.stop);
      table.rows[row].push_back(estimate_text(found, score.decimals));
      if (found.runs == 0) continue;
      json = estimate_json(found);
      if (line.start == 0) continue;
      chart.curves.push_back(tally->second.curve(line.label, kObservedFrames, kObservedFrames - 1));
      json["by_step"] = curve_json(chart.curves.back());
    }
    if (!chart.curves.empty()) result.page.charts.push_back(std::move(chart));
  }
  result.page.tables.push_back(std::move(table));
}

void add_tracking(const std::string& task, const Findings& findings, const Plan& plan, AnalysisResult& result) {
  Table table{.title = "Tracking in " + task,
              .columns = {"", "Share of frames followed"},
              .caption = fmt::format("By one visible particle within {} pixels, through all {} frames of a clip.",
                                     kFollowingPixels, plan.length)};
  for (size_t object = 0; object < findings.followed.size(); ++object) {
    const Estimate share = findings.followed[object].over(0, plan.length);
    result.json["tasks"][task]["followed"].push_back(estimate_json(share));
    table.rows.push_back({fmt::format("Object {}", object + 1), estimate_text(share, 3)});
  }
  if (!table.rows.empty()) result.page.tables.push_back(std::move(table));
}

}  // namespace

AnalysisResult analyze_prediction(const SavedRun& run, const Request& request) {
  if (!predicts(run, "prediction")) {
    throw InputError(fmt::format("{} predicts no frames; give a run that observes pixels and has a decoder.",
                                 request.folder.string()));
  }
  if (run.config.environment_factory(0)->spec().frame_size < kSmallestComparedFrame) {
    throw InputError(fmt::format("SSIM and LPIPS need a run with a frame_size of {} or more.", kSmallestComparedFrame));
  }
  const int clips = request.analysis.clips.value_or(kClips);
  const Plan plan{.clips = clips,
                  .episodes = std::min(clips, request.episodes.value_or(kStudiedEpisodes)),
                  .length = kObservedFrames + request.analysis.horizon.value_or(kScoredFrames),
                  .lpips = find_lpips(request)};
  AnalysisResult result{{{"policy", studied_policy(run, request)},
                         {"episodes", plan.episodes},
                         {"clips", plan.clips},
                         {"context", kObservedFrames},
                         {"horizon", plan.length - kObservedFrames}},
                        {.title = "Reconstruction and prediction"}};
  Animation animation{.title = "Clips",
                      .rows = {},
                      .caption = fmt::format("The model sees {} frames, and then only the actions.", kObservedFrames),
                      .first_predicted_frame = kObservedFrames};
  std::vector<std::string> tasks{run.config.task};
  if (run.config.task == "arena") {
    tasks.emplace_back("arena_held_out");
    animation.caption += " The lower half shows the held-out pairs of shape and colour.";
  }
  for (const std::string& task : tasks) {
    const Findings findings = study(run, request, task, plan);
    add_scores(task, findings, plan, result);
    add_tracking(task, findings, plan, result);
    animation.rows.insert(animation.rows.end(), findings.shown.begin(), findings.shown.end());
  }
  result.page.animations.push_back(std::move(animation));
  if (!plan.lpips) result.note = "LPIPS is unavailable without its weights. Run `make lpips`, or give --lpips FILE.";
  return result;
}

}  // namespace bricks
