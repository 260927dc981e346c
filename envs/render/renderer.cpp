#include "envs/render/renderer.h"

#include <algorithm>

#include "envs/render/shading.h"
#include "envs/render/tracer.h"

namespace bricks::render {
namespace {

// Below this size limbs are thinner than a pixel, and one shading sample in each would make them flicker.
constexpr int kSmallestDrawn = 64;

template <class Visit>
void for_each_tile(int size, Visit visit) {
  for (int top = 0; top < size; top += Tile::kHeight) {
    for (int left = 0; left < size; left += Tile::kWidth) visit(Tile{left, top});
  }
}

// [size, size] words, computed a tile at a time.
template <class Compute>
std::vector<int32_t> draw(int size, Compute compute) {
  std::vector<int32_t> image(size_t{1} * size * size);
  for_each_tile(size, [&](const Tile& tile) {
    const Ints words = compute(tile);
    for (int lane = 0; lane < kLanes; ++lane) {
      const int row = tile.top + lane / Tile::kWidth;
      const int column = tile.left + lane % Tile::kWidth;
      if (row < size && column < size) image[row * size + column] = words[lane];
    }
  });
  return image;
}

std::vector<int32_t> draw_labels(const Scene& scene, int size) {
  Tracer tracer(scene);
  return draw(size, [&](const Tile& tile) { return tracer.labels(tile); });
}

// [size, size]: the sums of `value` over the blocks of an image that is `factor` times larger.
template <class Value>
std::vector<int64_t> sum_blocks(const std::vector<int32_t>& large, int size, int factor, Value value) {
  std::vector<int64_t> sums(size_t{1} * size * size), columns(size_t{1} * size * factor);
  auto source = large.begin();
  for (int row = 0; row < size; ++row) {
    std::ranges::fill(columns, 0);
    for (int y = 0; y < factor; ++y) {
      for (int64_t& sum : columns) sum += value(*source++);
    }
    for (int x = 0; x < factor; ++x) {
      for (int column = 0; column < size; ++column) sums[row * size + column] += columns[column * factor + x];
    }
  }
  return sums;
}

// Packed colours: the means of those blocks. Each channel is summed in 20 bits, which hold 64 x 64 values.
std::vector<int32_t> averaged(const std::vector<int32_t>& large, int size, int factor) {
  auto spread = [](int64_t word) { return (word & 0xff) | (word & 0xff00) << 12 | (word & 0xff0000) << 24; };
  const float share = 1 / static_cast<float>(factor * factor);
  auto mean = [&](int64_t sum) {
    return static_cast<int32_t>(std::rint(static_cast<float>(static_cast<int32_t>(sum & 0xfffff)) * share));
  };
  std::vector<int32_t> small(size_t{1} * size * size);
  std::ranges::transform(sum_blocks(large, size, factor, spread), small.begin(),
                         [&](int64_t sums) { return mean(sums) | mean(sums >> 20) << 8 | mean(sums >> 40) << 16; });
  return small;
}

}  // namespace

Renderer::Renderer(const mjModel& model, const Resources& resources, int camera, int size)
    : resources_(resources),
      size_(size),
      factor_((kSmallestDrawn + size - 1) / size),
      reader_(model, resources, camera) {}

void Renderer::update_sky(const Camera& camera) {
  if (camera.corner == sky_camera_.corner && camera.right == sky_camera_.right && camera.down == sky_camera_.down)
    return;
  sky_camera_ = camera;
  sky_.clear();
  const Texture* sky = resources_.textures.sky();
  for_each_tile(size_ * factor_, [&](const Tile& tile) {
    sky_.push_back(sky != nullptr ? shade_sky(*sky, camera, tile.rays(camera).direction) : Colors{});
  });
}

Array Renderer::frame(const mjModel& model, mjData& data) {
  const Scene& scene = reader_.read(model, data, size_ * factor_);
  update_sky(scene.camera);
  Tracer tracer(scene);
  auto sky = sky_.begin();
  auto image = draw(size_ * factor_, [&](const Tile& tile) { return pack(tracer.colors(tile, *sky++)); });
  if (factor_ > 1) image = averaged(image, size_, factor_);

  Array frame(DType::u8, {size_, size_, 3});
  uint8_t* channel = frame.as<uint8_t>().data();
  for (const int32_t word : image) {
    for (const int shift : {0, 8, 16}) *channel++ = static_cast<uint8_t>(word >> shift);
  }
  return frame;
}

Array Renderer::segmentation(const mjModel& model, mjData& data) {
  return {draw_labels(reader_.read(model, data, size_), size_), {size_, size_}};
}

Array Renderer::body_mask(const mjModel& model, mjData& data, std::span<const int> excluded) {
  auto is_body = [&](int32_t label) {
    return label >= 0 && can_move(model, label) && std::ranges::count(excluded, model.geom_bodyid[label]) == 0 ? 1 : 0;
  };
  const auto centres = draw_labels(reader_.read(model, data, size_), size_);
  const auto large = factor_ == 1 ? centres : draw_labels(reader_.read(model, data, size_ * factor_), size_ * factor_);
  Array mask(DType::u8, {size_, size_});
  const auto pixels = mask.as<uint8_t>();
  const std::vector<int64_t> votes = sum_blocks(large, size_, factor_, is_body);
  for (size_t pixel = 0; pixel < pixels.size(); ++pixel) {
    // The centre breaks ties; a fixed rule would make thin limbs too fat or too thin.
    pixels[pixel] = 2 * votes[pixel] + is_body(centres[pixel]) > int64_t{factor_} * factor_ ? 1 : 0;
  }
  return mask;
}

}  // namespace bricks::render
