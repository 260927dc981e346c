#include "rl/analysis/prediction.h"

#include "rl/analysis/measures.h"
#include "tensor/ops.h"

namespace bricks {
namespace {

NamedArrays stack_clip(std::span<const Row> clip) {
  NamedArrays arrays;
  for (const char* key : {"image", "state", "action", "reward", "object_mask"}) {
    if (clip[0].contains(key) && clip[0].at(key).size() > 0) arrays[key] = stack_key(clip, key);
  }
  return arrays;
}

}  // namespace

NamedTensors predict_clips(const Agent& agent, const NamedTensors& clips, int64_t context, const RandomKey& key) {
  const Tensor never = zeros(clips.at("reward").shape());
  Batch batch{.image = clips.at("image"),
              .action = clips.at("action"),
              .reward = clips.at("reward"),
              .is_first = never,
              .is_terminal = never,
              .is_last = never,
              .stored = {}};
  if (has_state(agent.replay_layout().observed)) batch.state = clips.at("state");
  for (const auto& [name, field] : agent.replay_layout().stored) {
    batch.stored[name] = cast(zeros(with_leading(never.shape(), field.shape)), field.dtype);
  }
  NamedTensors predicted = agent.predict(batch.starting_afresh(), context, key);
  if (!predicted.empty()) predicted["truth"] = batch.image / 255.f;
  return predicted;
}

NamedTensors for_display(NamedTensors predicted) {
  for (auto& [name, value] : predicted) {
    if (!name.starts_with("particles/")) value = cast(value * 255.f + 0.5f, DType::u8);
  }
  return predicted;
}

ClipPredictor::ClipPredictor(const Agent& agent, std::span<const Row> example, int64_t context, const RandomKey& key,
                             const Measure& measure) {
  const auto step = [&](const NamedTensors& clip) {
    NamedTensors clips = clip;
    for (auto& entry : clips) entry.second = unsqueeze(entry.second, 1);
    NamedTensors predicted = predict_clips(agent, clips, context, key);
    for (auto& entry : predicted) entry.second = squeeze(entry.second, 1);
    return measure(predicted, clip);
  };
  step_ = compile(step, stack_clip(example));
}

NamedArrays ClipPredictor::operator()(std::span<const Row> clip) const { return step_(stack_clip(clip)); }

NamedTensors score_frames(const Tensor& prediction, const Tensor& truth, const Tensor& object_mask, int64_t context,
                          const Lpips* lpips) {
  const Tensors true_features = lpips != nullptr ? lpips->features(truth) : Tensors();
  const NamedTensors guesses{{"model/", prediction}, {"repeat/", slice(truth, 0, context - 1, context)}};
  NamedTensors scores;
  for (const auto& [prefix, guess] : guesses) {
    const Tensor error = square(guess - truth);
    scores[prefix + "ssim"] = ssim(guess, truth);
    scores[prefix + "error"] = mean_within(error, 1.f);
    if (object_mask.defined()) scores[prefix + "object_error"] = mean_within(error, unsqueeze(object_mask > 0.f, -1));
    if (lpips != nullptr) scores[prefix + "lpips"] = lpips->distance(lpips->features(guess), true_features);
  }
  return scores;
}

}  // namespace bricks
