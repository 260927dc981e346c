#include "rl/evaluation.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "envs/runner.h"
#include "rl/analysis/prediction.h"
#include "tensor/ops.h"

namespace bricks {
namespace {

constexpr int kMaskStride = 10;  // Decoding masks costs more than acting, and neighbouring frames say the same.
constexpr int kClips = 16, kShownClips = 3, kClipFrames = 30;
constexpr int64_t kKeptRows = 1001;  // Of each episode that only gives clips.

// Clips [kClipFrames, kClips, ...], spread evenly over the episodes and their time. A short episode holds its last row,
// and "is_played" is 0 there.
NamedArrays cut_clips(const std::vector<Episode>& episodes, Observed observed) {
  Rows rows;
  std::vector<float> is_played;
  for (int frame = 0; frame < kClipFrames; ++frame) {
    for (int clip = 0; clip < kClips; ++clip) {
      const Episode& episode = episodes[clip % episodes.size()];
      const int place = (5 * clip + 2) % kClips;  // Shuffled, so that the first few lie far apart.
      const int64_t start = std::max<int64_t>(0, episode.size() - kClipFrames) * place / (kClips - 1);
      rows.push_back(episode.row(std::min(start + frame, episode.size() - 1)));
      is_played.push_back(start + frame < episode.size() ? 1 : 0);
    }
  }
  NamedArrays clips{{"is_played", Array(is_played, {kClipFrames, kClips, 1, 1, 1})}};
  std::vector<std::string> keys = keys_of(observed);
  keys.insert(keys.end(), {"action", "reward"});
  for (const std::string& key : keys) {
    clips[key] = reshaped(stack_key(rows, key), with_leading({kClipFrames, kClips}, rows[0].at(key).shape()));
  }
  return clips;
}

}  // namespace

void MaskScore::add(std::span<const float> mask, std::span<const uint8_t> body) {
  if (body.empty()) return;  // The environment does not know its body.
  if (body.size() != mask.size()) {
    throw Error(
        fmt::format("The environment's body_mask() has {} pixels, but its frames have {}.", body.size(), mask.size()));
  }
  for (size_t pixel = 0; pixel < body.size(); ++pixel) {
    const bool is_masked = mask[pixel] > 0.5f, is_body = body[pixel] != 0;
    intersection += is_masked && is_body ? 1 : 0;
    united += is_masked || is_body ? 1 : 0;
    mask_off_body += is_body ? 0 : mask[pixel];
    pixels_off_body += is_body ? 0 : 1;
  }
}

Metrics MaskScore::metrics() const {
  if (united + pixels_off_body == 0) return {};
  return {{"mask/iou", intersection / std::max(united, 1.0)},
          {"mask/off_body", mask_off_body / std::max(pixels_off_body, 1.0)}};
}

Policy& Evaluator::policy_for(int episodes, const EnvironmentSpec& spec) {
  return policies_.try_emplace(episodes, agent_, spec, episodes, Mode::evaluate).first->second;
}

const Compiled& Evaluator::open_loop_for(const NamedArrays& clips) {
  if (!open_loop_) open_loop_ = compile([this](const NamedTensors& given) { return open_loop_step(given); }, clips);
  return *open_loop_;
}

int64_t Evaluator::prepare(const EnvironmentSpec& spec) {
  for (int episodes : {config_.final_episodes, config_.evaluate_every > 0 ? config_.evaluation_episodes : 0}) {
    for (; episodes > 0; episodes -= kWave) policy_for(std::min(episodes, kWave), spec);
  }
  int64_t bytes = 0;
  for (const auto& [episodes, policy] : policies_) bytes += policy.cost().bytes;
  if (!has_frames(config_.observed)) return bytes;
  std::vector<Episode> example(1);
  example[0].add(blank_row(spec));
  return bytes + open_loop_for(cut_clips(example, config_.observed)).cost().bytes;
}

// The first episode is held whole, and again as the video. Cutting clips copies them twice.
int64_t Evaluator::rows_held(const RunConfig& config, int64_t episode_rows) {
  const int kept = std::min(kClips, std::max(config.final_episodes, config.evaluation_episodes));
  return 2 * episode_rows + (kept - 1) * std::min(episode_rows, kKeptRows) + int64_t{3} * kClips * kClipFrames;
}

std::optional<Evaluation> Evaluator::run(int episodes, const std::function<bool()>& should_stop) {
  Evaluation evaluation;
  evaluation.returns.resize(episodes);
  std::vector<Episode> kept(std::min(episodes, kClips));
  MaskScore masks;
  Draws noise(config_.seed, Stream::evaluation, 1);
  for (int first = 0; first < episodes; first += kWave) {
    const int count = std::min(kWave, episodes - first);
    Runner runner(config_.make_environments(count, Draws(config_.seed, Stream::evaluation, -first)),
                  config_.environment_threads());
    const EnvironmentSpec& spec = runner.spec();
    const size_t pixels = static_cast<size_t>(spec.frame_size) * spec.frame_size;
    Policy& policy = policy_for(count, spec);
    std::vector<bool> is_over(count);
    Array actions(DType::f32, {count, spec.action_size});
    for (int64_t time = 0; std::ranges::count(is_over, true) < count; ++time) {
      if (should_stop()) return std::nullopt;
      runner.start(actions.as<float>());
      const Rows rows = make_rows(runner.wait(), actions.as<float>());
      const int32_t seed = noise.seed();
      const std::optional<Array> mask = time % kMaskStride == 1 ? policy.mask(rows, false, seed) : std::nullopt;
      for (int index = 0; index < count; ++index) {
        if (is_over[index]) continue;
        const size_t number = first + index;
        evaluation.returns[number] += rows[index].at("reward").as<float>()[0];
        if (number == 0 || (number < kept.size() && time < kKeptRows)) kept[number].add(rows[index]);
        if (mask) {
          masks.add(mask->as<float>().subspan(index * pixels, pixels),
                    runner.environment(index).body_mask().as<uint8_t>());
        }
        is_over[index] = is_last(rows[index]);
      }
      actions = policy.act(rows, false, seed);
    }
  }

  evaluation.metrics = masks.metrics();
  evaluation.metrics["eval/score"] = std::reduce(evaluation.returns.begin(), evaluation.returns.end()) / episodes;
  evaluation.metrics["eval/episodes"] = episodes;
  evaluation.video = std::move(kept[0].stacked().at("image"));
  if (has_frames(config_.observed)) predict_open_loop(kept, evaluation);
  return evaluation;
}

void Evaluator::predict_open_loop(const std::vector<Episode>& episodes, Evaluation& evaluation) {
  const NamedArrays clips = cut_clips(episodes, config_.observed);
  const bool is_scored = std::ranges::max_element(episodes, {}, &Episode::size)->size() > kContextFrames;
  for (auto& [name, result] : open_loop_for(clips)(clips)) {
    if (!result.shape().empty()) {
      evaluation.pictures[name] = std::move(result);
    } else if (is_scored) {
      evaluation.metrics[name] = result.floats()[0];
    }
  }
}

NamedTensors Evaluator::open_loop_step(const NamedTensors& clips) const {
  const RandomKey key(Draws(config_.seed, Stream::evaluation, 2).seed());
  const NamedTensors pictures = predict_clips(agent_, clips, kContextFrames, key);
  if (pictures.empty()) return {};

  const Tensor& truth = pictures.at("truth");
  auto scored = [](const Tensor& frames) { return slice(frames, 0, kContextFrames, kContextFrames + kScoredFrames); };
  const Tensor last_seen = slice(truth, 0, kContextFrames - 1, kContextFrames);
  const Tensor is_played = scored(clips.at("is_played"));
  auto error = [&](const Tensor& guess) { return mean(is_played * square(guess - scored(truth))) / mean(is_played); };
  NamedTensors results{{"openloop/error", error(scored(pictures.at("prediction")))},
                       {"openloop/repeat_error", error(last_seen)}};
  for (const auto& [name, picture] : for_display(pictures)) {
    results[name] = transpose(slice(picture, 1, 0, kShownClips), 0, 1);
  }
  return results;
}

}  // namespace bricks
