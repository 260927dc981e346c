#include "cli/analysis/episodes.h"

#include <algorithm>
#include <cmath>

#include "rl/analysis/prediction.h"
#include "rl/collect.h"

namespace bricks {
namespace {

constexpr const char* kOwnPolicy = "agent";

}  // namespace

// Tensors are lazy, so nothing is computed.
bool predicts(const SavedRun& run, const std::string& key) {
  if (!has_frames(run.config.observed)) return false;
  const Row row = blank_row(run.config.environment_factory(0)->spec());
  NamedTensors clips;
  for (const char* name : {"image", "state", "action", "reward"}) {
    clips[name] = Tensor(Array(row.at(name).dtype(), with_leading({2, 1}, row.at(name).shape())));
  }
  return predict_clips(*run.agent, clips, 1, prediction_key(run)).contains(key);
}

std::string studied_policy(const SavedRun& run, const Request& request) {
  if (request.policy.empty()) return has_demonstrator(run.config.task) ? "mixture" : kOwnPolicy;
  std::vector<std::string> names = script_names();
  names.emplace_back(kOwnPolicy);
  if (std::ranges::count(names, request.policy) == 0) throw_unknown_name("policy", request.policy, names);
  return request.policy;
}

std::vector<Rows> play_episodes(const SavedRun& run, const Request& request, const std::string& task, int count) {
  SettingTexts overrides = request.settings;
  overrides["task"] = task;
  RunConfig config(read_settings(RunFolder{request.folder}.config(), overrides));
  config.seed += int64_t{INT32_MAX} + 1;  // Past the setting's range.

  std::vector<Rows> episodes(count);
  const auto keep = [&](int64_t number, const Rows& episode) { episodes[number] = episode; };
  if (const std::string policy = studied_policy(run, request); policy == kOwnPolicy) {
    collect(config, *run.agent, count, keep);
  } else {
    collect(config, find_script(policy, task), count, keep);
  }
  return episodes;
}

Estimate Tally::over(int64_t start, int64_t stop) const {
  std::vector<double> means;
  for (const auto& [episode, clips] : clips_) {
    std::vector<double> values;
    for (const std::vector<float>& clip : clips) {
      std::copy_if(clip.begin() + start, clip.begin() + stop, std::back_inserter(values),
                   [](float value) { return !std::isnan(value); });
    }
    if (!values.empty()) means.push_back(estimate(values).mean);
  }
  return estimate(means);
}

Curve Tally::curve(const std::string& label, int64_t start, int64_t origin) const {
  Curve curve{.label = label, .x = {}, .y = {}};
  for (int64_t frame = start; frame < std::ssize(clips_.begin()->second[0]); ++frame) {
    const Estimate found = over(frame, frame + 1);
    curve.x.push_back(static_cast<double>(frame - origin));
    curve.y.push_back(found.mean);
    curve.low.push_back(found.mean - found.margin);
    curve.high.push_back(found.mean + found.margin);
  }
  return curve;
}

Json estimate_json(const Estimate& estimate) { return {{"mean", estimate.mean}, {"margin", estimate.margin}}; }

Json curve_json(const Curve& curve) {
  return {{"frame", curve.x}, {"mean", curve.y}, {"low", curve.low}, {"high", curve.high}};
}

std::string estimate_text(const Estimate& estimate, int decimals) {
  if (estimate.runs == 0) return "unavailable";
  return number_text(estimate.mean, decimals) +
         (estimate.runs == 1 ? "" : " ± " + number_text(estimate.margin, decimals));
}

}  // namespace bricks
