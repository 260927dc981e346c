#include "rl/language/heads.h"

#include <algorithm>

#include "nn/optimizers.h"
#include "pretrained/unit_length.h"
#include "rl/progress.h"
#include "tensor/compile.h"

namespace bricks {
namespace {

constexpr int64_t kAttentionHeads = 4;

// Each row of `logits` should pick one of its `matches`. The mean over the rows that have any.
Tensor contrastive_loss(const Tensor& logits, const Tensor& matches) {
  const Tensor count = sum(matches, -1);
  const Tensor surprise = -sum(matches * log_softmax(logits), -1) / maximum(count, 1.f);
  return sum(surprise) / maximum(sum(count > 0.f), 1.f);
}

}  // namespace

JoiningHeads::JoiningHeads(const Scope& scope, const GroundingConfig& config, int64_t feature_width,
                           int64_t sentence_width)
    : config_(config),
      feature_mean_(scope.state("feature_mean", {feature_width})),
      feature_scale_(scope.state("feature_scale", {feature_width})),
      from_frames_(scope / "frames", 2 * feature_width, config.heads.units, LayerStyle{}),
      positions_(scope.param("positions", {kClipFrames, config.heads.units}, init::normal(0.2))),
      across_frames_(
          scope / "across_frames",
          {.width = config.heads.units, .heads = kAttentionHeads, .layers = 2, .hidden = 4 * config.heads.units}),
      from_clip_(scope / "clip", config.heads.units, config.width, LayerStyle{}),
      from_sentence_(scope / "sentence", sentence_width, config.width, LayerStyle{}) {
  parameters_ = scope.parameters();
}

Tensor JoiningHeads::standardized(const Tensor& features) const {
  return (features - feature_mean_.value()) * feature_scale_.value();
}

Tensor JoiningHeads::embed_clips(const Tensor& features) const {
  const Tensor x = standardized(features);
  const Tensor change = pad(slice(x, 1, 1, kClipFrames) - slice(x, 1, 0, kClipFrames - 1), 1, 1, 0);
  return unit_length(from_clip_(mean(across_frames_(from_frames_(concat({x, change})) + positions_, {}), 1)));
}

Tensor JoiningHeads::embed_sentences(const Tensor& sentences) const { return unit_length(from_sentence_(sentences)); }

void JoiningHeads::train(const LabelledClips& data, int64_t seed) const {
  const HeadsConfig& heads = config_.heads;
  const Variable features(data.features);
  const int64_t clips = features.shape()[0], feature_width = features.shape()[2];
  const int64_t labelled = clips - std::ranges::count(data.clip_labels, LabelledClips::kNoLabel);
  const Tensor frames = flatten(features.value(), 0, 1), centre = mean(frames, 0);
  assign({feature_mean_, feature_scale_}, {centre, rsqrt(mean(square(frames - centre), 0) + 1e-8f)});

  Store training(seed);
  const Head decoder(training.root() / "decoder", config_.width, kClipFrames * feature_width,
                     {.units = heads.units, .layers = 1, .style = {}});
  std::vector<Param> trained = training.root().parameters();
  trained.insert(trained.end(), parameters_.begin(), parameters_.end());
  const Adam adam(training.root() / "adam", trained, {.steps = {.rate = heads.rate}});
  const Variable updates = training.root().state("updates", {}, DType::i32);

  const Compiled update = compile([&](const NamedTensors&) {
    // Half of a batch has labels. The other half is any clip, so that a caption also learns what it does not describe.
    const Tensor among = where(arange(heads.batch) < static_cast<float>(heads.batch) / 2, static_cast<float>(labelled),
                               static_cast<float>(clips));
    const Tensor chosen = cast(RandomKey(seed).derive(updates.value()).uniform({heads.batch}) * among, DType::i32);
    const Tensor batch = take(features.value(), chosen), e = embed_clips(batch);

    const Tensor logits = matmul(e, transpose(embed_sentences(Tensor(data.sentences)))) / heads.temperature;
    const Tensor matches =
        equal(take(Tensor(data.clip_labels, {clips, 1}), chosen), Tensor(data.sentence_labels, {logits.extent(1)}));
    const Tensor contrast =
        (contrastive_loss(logits, matches) + contrastive_loss(transpose(logits), transpose(matches))) / 2;
    // Without this, e would shrink to one point for each task and lose pose and phase.
    const Tensor reconstruction = mean(square(decoder(e) - flatten(standardized(batch), 1)));
    adam.minimize(contrast + reconstruction);
    updates.assign(increment(updates.value()));
    return NamedTensors{};
  });

  ProgressBar bar;
  bar.print("Training the heads that join images to text, on the tasks' captions");
  const Stopwatch watch;
  for (int64_t done = 1; done <= heads.updates; ++done) {
    update.run();
    bar.show({done, heads.updates, {}, static_cast<double>(done) / watch.seconds(), "updates"});
  }
}

}  // namespace bricks
