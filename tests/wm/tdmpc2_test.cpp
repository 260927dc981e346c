// The random parts, which the recorded updates hold fixed.
#include <set>

#include "tests/nn/numbers.h"
#include "wm/tdmpc2/model.h"

namespace bricks {

TEST_SUITE("wm") {
  TEST_CASE("mish equals its definition, and stays finite far out") {
    const Tensor x({-100, -3, -0.5, 0, 1, 4, 19, 100}, {8});
    CHECK(matches(mish(x), x * tanh(softplus(x))));
    CHECK(matches(gradient_of(sum(mish(x)), x), gradient_of(sum(x * tanh(softplus(x))), x)));
  }

  TEST_CASE("each image gets its own shift, and repeats its edge") {
    const Tensor images = broadcast_to(cast(reshape(arange(9), {1, 3, 3, 1}), DType::u8), {200, 3, 3, 1});
    const std::vector<float> shifted = random_shift(images, 1, RandomKey(1)).floats();
    std::set<std::vector<float>> seen;
    for (auto image = shifted.begin(); image != shifted.end(); image += 9) seen.emplace(image, image + 9);
    CHECK(seen.size() == 9);
    CHECK(seen.contains({0, 1, 2, 3, 4, 5, 6, 7, 8}));
    CHECK(seen.contains({1, 2, 2, 1, 2, 2, 4, 5, 5}));
    CHECK(seen.contains({3, 3, 4, 6, 6, 7, 6, 6, 7}));
  }

  TEST_CASE("dropout zeroes its share and keeps the mean") {
    const Tensor kept = Dropout{0.2, RandomKey(1)}(ones({10'000}));
    CHECK(std::abs(mean(equal(kept, 0.f)).item() - 0.2) < 0.016);  // Four standard deviations.
    CHECK(largest_magnitude(kept) == 1.25f);
  }

  TEST_CASE("every pair of different Q heads is drawn, and no other") {
    Store store(0);
    const TdmpcModel model(
        store.root(),
        {.pixels = {}, .encoder_units = 4, .latent = 4, .group = 2, .units = 4, .value_heads = 3, .bins = {2, 1}},
        {.actions = 1, .state_size = 1, .observed = Observed::state});
    set(store, "world/value/out/bias", {0, 0, 1, 0, 2, 0});
    Tensors members;
    for (const ValuePair& pair : model.draw_pairs(TdmpcModel::Heads::online, 50, RandomKey(1))) {
      members.push_back(select(pair.heads.layers.back().bias, 1, 0));
    }
    const std::vector<float> drawn = stack(members).floats();
    std::set<std::pair<int, int>> pairs;
    for (size_t first = 0; first < drawn.size(); first += 2) pairs.emplace(drawn[first], drawn[first + 1]);
    CHECK((pairs == std::set<std::pair<int, int>>{{0, 1}, {0, 2}, {1, 0}, {1, 2}, {2, 0}, {2, 1}}));
  }
}

}  // namespace bricks
