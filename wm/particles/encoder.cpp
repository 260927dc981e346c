#include "wm/particles/encoder.h"

#include <cmath>

namespace bricks {
namespace {

// Stretches each map [N, side, side] to 0..1.
Tensor stretched(const Tensor& maps) {
  const Tensor values = flatten(maps, 1), least = min(values, 1, Keep::axis);
  return reshape((values - least) / (max(values, 1, Keep::axis) - least + 1e-5f), maps.shape());
}

Tensor block_means(const Tensor& images, int64_t block) {
  return mean(unflatten(space_to_depth(images, static_cast<int>(block)), 3, {block * block, -1}), 3);
}

}  // namespace

ParticleEncoder::ParticleEncoder(const Scope& scope, const ParticleEncoderConfig& config, const ParticleSize& size,
                                 const NetworkStyle& style, int64_t frame_size)
    : size_(size),
      spacing_(config.spacing),
      background_shrink_(config.background_shrink),
      proposer_(scope / "proposals", config.proposals, style),
      attributes_(scope / "attributes",
                  {.side = size.glimpse,
                   .inputs = 4,
                   .outputs = Attributes::kOutputs,
                   .channels = config.glimpse_channels,
                   .projects = true},
                  style),
      appearance_(scope / "appearance",
                  {.side = size.glimpse,
                   .inputs = 3,
                   .outputs = 2 * size.features,
                   .channels = config.glimpse_channels,
                   .projects = true},
                  style),
      background_(scope / "background",
                  {.side = frame_size / config.background_shrink,
                   .inputs = 3,
                   .outputs = 2 * size.features,
                   .channels = config.background_channels,
                   .first_kernel = 7},
                  style) {}

float ParticleEncoder::box_logit() const { return static_cast<float>(std::log(size_.box / (1 - size_.box))); }

// The outputs for Attributes::read, from the frame within each particle's last box and from a map of where in that
// box its last glimpse fits best.
Tensor ParticleEncoder::search(const Track& track, const Tensor& frame, const Curriculum& curriculum) const {
  const Tensor scale = curriculum.noisy.choose(box_logit(), track.scale);
  const Tensor view = flatten(crop(frame, {track.position, sigmoid(scale)}, size_.glimpse), 0, 1);
  const Tensor fit = curriculum.noisy.choose(0.f, stretched(correlate(view, flatten(track.glimpse, 0, 1))));
  return unflatten(attributes_(stop_gradient(concat({view, unsqueeze(fit, -1)}))), 0, {frame.extent(0), -1});
}

// The best proposals, each moved once towards what it finds there. With a spacing, all of them are moved, and those
// that land on a better one go to the end of the list.
Detection ParticleEncoder::detect(const Tensor& frame, const Curriculum& curriculum) const {
  const auto unseen = [&](int64_t count) { return zeros({frame.extent(0), count, size_.glimpse, size_.glimpse, 3}); };
  const Tensor proposals = proposer_(frame),
               candidates = spacing_ > 0 ? proposals : slice(proposals, 1, 0, size_.count);
  const Track guess{candidates, full(candidates.shape(), box_logit()), unseen(candidates.extent(1))};
  const Attributes found = Attributes::read(search(guess, frame, curriculum));
  const Tensor moved = candidates + found.offset.mean;
  const auto [position, scale] =
      split<2>(least_first(concat({moved, found.scale.mean}), crowded(moved, 2 * spacing_), size_.count));
  return {proposals, {position, scale, unseen(size_.count)}};
}

Posterior ParticleEncoder::follow(const Track& start, const Tensor& frames, const Sampler& sampler,
                                  const Curriculum& curriculum) const {
  // No gradient passes from one frame to the next, so the backward pass takes all frames at once.
  Scan time(frames.extent(0));
  const Track track{time.carry(stop_gradient(start.position)), time.carry(stop_gradient(start.scale)),
                    time.carry(stop_gradient(start.glimpse))};
  const Tensor frame = time.at(frames), outputs = search(track, frame, curriculum);
  const Attributes now = Attributes::read(outputs);
  const Tensor offset = sampler.derive(0).at(time)(now.offset), position = track.position + offset;
  const Gaussian usual_scale{full(offset.shape(), box_logit()), 0.1f};
  const Tensor scale =
      curriculum.noisy.choose(sampler.derive(1).at(time)(usual_scale), sampler.derive(2).at(time)(now.scale));
  const Tensor glimpse = crop(frame, {position, sigmoid(scale)}, size_.glimpse);
  time.advance({stop_gradient(position), stop_gradient(scale), stop_gradient(glimpse)});

  // The first anchor keeps its gradient, which is all that the proposals learn from.
  const Tensor anchor = concat({unsqueeze(start.position, 0), all_but_first(time.stack(track.position))}, 0);
  const Attributes attributes = Attributes::read(time.stack(outputs));
  const auto held_in_warm_up = [&](const Tensor& x) { return curriculum.warm_up.choose(stop_gradient(x), x); };
  Particles z;
  z.position = held_in_warm_up(anchor + time.stack(offset));
  z.scale = held_in_warm_up(time.stack(scale));
  z.depth = sampler.derive(3)(attributes.depth);
  z.transparency = sampler.derive(4)(attributes.transparency);

  // With the boxes settled, what lies inside them and what remains can be read from all frames together.
  const Tensor all_frames = flatten(frames, 0, 1);
  const Shape rows{frames.extent(0), frames.extent(1)};
  const Tensor glimpses =
      unflatten(crop(all_frames, {z.boxes().centre, stop_gradient(z.boxes().size)}, size_.glimpse), 0, rows);
  const Gaussian appearance = read_gaussian(appearance_(glimpses));
  const Tensor remainder = block_means(without_particles(all_frames, z), background_shrink_);
  const Gaussian background = read_gaussian(unsqueeze(unflatten(background_(remainder), 0, rows), 2));
  z.appearance = sampler.derive(5)(appearance);
  z.background = sampler.derive(6)(background);
  return {
      {anchor + attributes.offset, attributes.scale, attributes.depth, attributes.transparency, appearance, background},
      z,
      anchor,
      glimpses};
}

// Darkens a square of the usual size around each particle, as far as that particle is visible. frames: [N, H, W, 3].
Tensor ParticleEncoder::without_particles(const Tensor& frames, const Particles& z) const {
  const int64_t side = frames.extent(1);
  const double reach = size_.box * static_cast<double>(side) / static_cast<double>(side - 1);
  const auto [y, x] = split<2>(z.boxes().centre);
  const Tensor rows = abs(pixel_positions(side) - y) < reach, columns = abs(pixel_positions(side) - x) < reach;
  const Tensor covered = matmul(transpose(rows * flatten(z.transparency, 0, -3)), columns);  // [N, H, W]
  return frames * stop_gradient(unsqueeze(1.f - minimum(covered, 1.f), -1));
}

}  // namespace bricks
