#include "cli/analysis/analysis.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "rl/agents/bricks_wm.h"
#include "rl/analysis/clips.h"
#include "rl/evaluation.h"

namespace bricks {
namespace {

NamedArrays record_clips(const SavedRun& run, const Request& request, const InterfaceStudy::Plan& defaults) {
  if (run.config.agent != kBricksAgent) {
    throw InputError(fmt::format("{} is a run of {}, which has no interface to analyse; give a run of {}.",
                                 request.folder.string(), run.config.agent, kBricksAgent));
  }
  if (std::isnan(request.analysis.amplitude.value_or(0)) || !(request.analysis.period.value_or(INFINITY) > 2)) {
    throw InputError("--amplitude and --period must be numbers, the latter above 2, where every step would get 0.");
  }
  const int count = request.episodes.value_or(defaults.episodes);
  const std::vector<Rows> episodes = play_held_out_episodes(run.config, *run.agent, count);
  if (episodes[0][0].at("body").size() == 0) {
    throw InputError(fmt::format(
        "This analysis compares with the true body, and {} gives no mask of it; use `analyze DIR prediction`.",
        run.config.task));
  }
  const int room = static_cast<int>(episodes[0].size()) - kContextFrames;
  const int horizon = request.analysis.horizon.value_or(std::clamp(room, 1, defaults.horizon));
  if (horizon > room) {
    throw InputError(fmt::format("An episode has {} frames, too few to observe {} and imagine {}; lower --horizon.",
                                 episodes[0].size(), kContextFrames, horizon));
  }
  return spread_clips(episodes, int64_t{count} * defaults.clips_each, kContextFrames + horizon);
}

}  // namespace

RandomKey prediction_key(const SavedRun& run) { return RandomKey(Draws(run.config.seed, Stream::analysis, 2).seed()); }

std::string number_text(double value, int decimals) {
  return std::isfinite(value) ? fmt::format("{:.{}f}", value, decimals) : "-";
}

// The shift is whole rounds of the episodes plus one: a clip of the next episode, about half an episode away in time.
InterfaceStudy::InterfaceStudy(const SavedRun& run, const Request& request, const Plan& defaults)
    : options_(request.analysis),
      episodes_(request.episodes.value_or(defaults.episodes)),
      clips_(record_clips(run, request, defaults)),
      probe_(bricks_model(*run.agent), clips_, kContextFrames, defaults.clips_each / 2 * episodes_ + 1,
             prediction_key(run)),
      host_(cpu_device(run.config.threads)) {}

Tensor InterfaceStudy::frames() const { return unit_pixels(Tensor(clips_.at("image"))); }

Tensor InterfaceStudy::body() const { return unsqueeze(Tensor(clips_.at("body")) > 0.f, -1); }

Sinusoid InterfaceStudy::wave(int64_t dimension) const {
  return {dimension, options_.amplitude.value_or(Sinusoid().amplitude), options_.period.value_or(Sinusoid().period)};
}

Json InterfaceStudy::plan() const {
  const Shape& shape = clips_.at("image").shape();
  return {{"episodes", episodes_},
          {"clips", shape[1]},
          {"context", kContextFrames},
          {"horizon", shape[0] - kContextFrames}};
}

Tensor InterfaceStudy::imagined(const Tensor& sequence) {
  return slice(sequence, 0, kContextFrames, sequence.extent(0));
}

Panel InterfaceStudy::panel(const std::string& label, const Tensor& pictures, int64_t clip) {
  const Tensor frames = select(pictures, 1, clip);
  const Tensor coloured = broadcast_to(frames, {frames.extent(0), frames.extent(1), frames.extent(2), 3});
  return {label, cast(coloured * 255.f + 0.5f, DType::u8).array()};
}

Animation InterfaceStudy::animation(const std::string& title, const std::string& caption) {
  return {.title = title, .rows = {}, .caption = caption, .first_predicted_frame = kContextFrames};
}

}  // namespace bricks
