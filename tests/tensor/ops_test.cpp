#include <limits>

#include "tensor/node.h"
#include "tensor/random.h"
#include "tests/tensor/support.h"

namespace bricks {
namespace {

using Floats = std::vector<float>;

Tensor counting(const Shape& shape) { return Tensor(cast(iota(shape), DType::f32).array()); }

// Both convolutions by their definitions. `small` has stride times fewer pixels along each axis than `large`.
Floats convolved_by_hand(const Tensor& x, const Tensor& weight, const Shape& shape, int stride, int padding,
                         bool transposed) {
  const Floats inputs = x.floats(), weights = weight.floats();
  const Shape &small = transposed ? x.shape() : shape, &large = transposed ? shape : x.shape();
  const int64_t kernel = weight.extent(0), channels = weight.extent(2), outputs = weight.extent(3);
  Floats result(element_count(shape));
  for (int64_t near = 0; near < small[0] * small[1] * small[2]; ++near) {
    for (int64_t tap = 0; tap < kernel * kernel; ++tap) {
      const int64_t row = near / small[2] % small[1] * stride + tap / kernel - padding;
      const int64_t column = near % small[2] * stride + tap % kernel - padding;
      if (row < 0 || row >= large[1] || column < 0 || column >= large[2]) continue;
      const int64_t far = (near / (small[1] * small[2]) * large[1] + row) * large[2] + column;
      for (int64_t pair = 0; pair < channels * outputs; ++pair) {
        result[(transposed ? far : near) * outputs + pair % outputs] +=
            inputs[(transposed ? near : far) * channels + pair / outputs] * weights[tap * channels * outputs + pair];
      }
    }
  }
  return result;
}

}  // namespace

TEST_SUITE("tensor") {
  TEST_CASE("formulas agree with the C library in double precision") {
    auto worst_error = [](Tensor (*ours)(const Tensor&), double (*theirs)(double), float low, float high) {
      const Tensor x = Dice(2).tensor({2000}, low, high);
      const Floats inputs = x.floats(), outputs = ours(x).floats();
      double worst = 0;
      for (size_t index = 0; index < inputs.size(); ++index) {
        const double error = std::abs(outputs[index] / theirs(inputs[index]) - 1);
        worst = error <= worst ? worst : error;
      }
      return worst;
    };
    for (const float scale : {1e-6f, 0.3f, 0.99f}) {
      CHECK(worst_error(expm1, std::expm1, -scale, scale) < 5e-7);
      CHECK(worst_error(log1p, std::log1p, -scale, scale) < 5e-7);
      CHECK(worst_error(tanh, std::tanh, -9 * scale, 9 * scale) < 5e-7);
      CHECK(worst_error(exp, std::exp, -87 * scale, 88 * scale) < 5e-7);
    }
    for (const float high : {1e-20f, 2.f, 1e30f}) CHECK(worst_error(log, std::log, high / 1000, high) < 5e-7);
  }

  TEST_CASE("infinities and NaNs come out of formulas as they should") {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    const Tensor extremes({-kInfinity, -200, 200, kInfinity}, {4});
    CHECK(exp(extremes).floats() == Floats{0, 0, kInfinity, kInfinity});
    CHECK(sigmoid(extremes).floats() == Floats{0, 0, 1, 1});
    CHECK(tanh(extremes).floats() == Floats{-1, -1, 1, 1});
    CHECK(log(Tensor({0, 1, kInfinity}, {3})).floats() == Floats{-kInfinity, 0, kInfinity});
    const Tensor nan = log(Tensor({-1}, {1}));
    for (const Tensor& y : {nan, exp(nan), log(nan), tanh(nan), clamp(nan, 0.f, 1.f), maximum(0.f, nan),
                            max(pad(nan, 0, 20, 30), 0), cast(nan, DType::bf16)}) {
      CHECK(std::isnan(y.item()));
    }
  }

  TEST_CASE("operands broadcast and convert") {
    const Tensor x = counting({2, 3});
    CHECK((x * Tensor({10, 100}, {2, 1}) + arange(3)).floats() == Floats{0, 11, 22, 300, 401, 502});
    CHECK(where(x > 1.f, x, -1.f).floats() == Floats{-1, -1, 2, 3, 4, 5});
    CHECK(cast(Tensor({-3, 7.9f, 300}, {3}), DType::u8).floats() == Floats{0, 7, 255});
    CHECK(cast(Tensor({-3.7f, 7.9f}, {2}), DType::i32).floats() == Floats{-3, 7});
    CHECK(cast(Tensor({257, 259}, {2}), DType::bf16).floats() == Floats{256, 260});
    CHECK(increment(Tensor(Array(std::vector<int32_t>{1 << 30}, {}))).array().as<int32_t>()[0] == (1 << 30) + 1);
  }

  TEST_CASE("rearrangements move the right elements") {
    const Tensor x = counting({2, 3});
    CHECK(transpose(x).floats() == Floats{0, 3, 1, 4, 2, 5});
    CHECK(flip(x, 1).floats() == Floats{2, 1, 0, 5, 4, 3});
    CHECK(slice(x, 1, 1, 3).floats() == Floats{1, 2, 4, 5});
    CHECK(select(x, 0, -1).floats() == Floats{3, 4, 5});
    CHECK(pad(x, 1, 1, 0).floats() == Floats{0, 0, 1, 2, 0, 3, 4, 5});
    CHECK(stack({x, -x}, 1).floats() == Floats{0, 1, 2, 0, -1, -2, 3, 4, 5, -3, -4, -5});
    CHECK(take(x, Tensor({1, -4, 9}, {3})).floats() == Floats{3, 4, 5, 0, 1, 2, 3, 4, 5});
    CHECK(put(x, Tensor({1, 1}, {2}), x + 10.f).floats() == Floats{0, 1, 2, 13, 14, 15});
    CHECK(space_to_depth(counting({1, 2, 4, 1}), 2).floats() == Floats{0, 1, 4, 5, 2, 3, 6, 7});
    CHECK(depth_to_space(counting({1, 1, 2, 4}), 2).floats() == Floats{0, 1, 4, 5, 2, 3, 6, 7});
    CHECK(exp(slice(x, 1, 2, 2)).array().shape() == Shape{2, 0});
    CHECK(unflatten(zeros({0, 6}), 1, {2, -1}).shape() == Shape{0, 2, 3});
  }

  TEST_CASE("reductions by hand") {
    const Tensor x({3, 9, 9, 7, 1, 4}, {2, 3});
    CHECK(sum(x, 0).floats() == Floats{10, 10, 13});
    CHECK(min(x, 1).floats() == Floats{3, 1});
    CHECK(argmax(x, 1).floats() == Floats{1, 0});
    CHECK(sum_to(counting({2, 2, 2}), {2, 1}).floats() == Floats{10, 18});
    CHECK(nth_smallest(x, {0, 2}).floats() == Floats{3, 9, 1, 7});
    CHECK(quantiles(x, {0.25, 1}).floats() == Floats{6, 9, 2.5, 7});
  }

  TEST_CASE("long and awkward reductions equal plain loops") {
    for (const auto& device : {current_device(), cpu_posing_as_gpu(Precision::f32)}) {
      const DeviceScope scope(device);
      for (const Shape& shape : std::vector<Shape>{
               {1, 100003, 1}, {2, 12288, 1}, {1, 262144, 3}, {1, 999, 70}, {1, 40, 5000}, {3, 50, 7}, {2, 4099, 2}}) {
        const Tensor x = Dice(3).tensor(shape, 0, 1);
        const Floats values = x.floats();
        std::vector<double> sums(shape[0] * shape[2]);
        Floats maxima(sums.size());
        for (int64_t index = 0; index < x.size(); ++index) {
          const int64_t result = index / (shape[1] * shape[2]) * shape[2] + index % shape[2];
          sums[result] += values[index];
          maxima[result] = std::max(maxima[result], values[index]);
        }
        CHECK(distance(sum(x, 1).floats(), {sums.begin(), sums.end()}) < 1e-6);
        CHECK(max(x, 1).floats() == maxima);
      }
    }
  }

  TEST_CASE("products equal sums of products") {
    CHECK(matmul(counting({2, 3}), counting({3, 2})).floats() == Floats{10, 13, 28, 40});
    Dice dice(4);
    for (const auto& [m, k, n] : std::vector<std::array<int64_t, 3>>{{1, 1, 1}, {1, 9, 5}, {7, 1, 3}, {130, 75, 255}}) {
      // Strided and transposed operands, which are read where they are.
      const Tensor a = transpose(slice(dice.tensor({2, k, m + 3}), 2, 1, m + 1));
      const Tensor b = transpose(dice.tensor({k, 2, n}), 0, 1);
      const Floats expected = sum(unsqueeze(a, 3) * unsqueeze(b, 1), 2).floats();
      CHECK(distance(matmul(a, b).floats(), expected) < 1e-6);
      const DeviceScope scope(cpu_posing_as_gpu(Precision::bf16));
      const double rounding = distance(matmul(a, b).floats(), expected);
      CHECK((rounding > 1e-5 && rounding < 6e-3));
    }
  }

  TEST_CASE("products of few rows with a large weight equal plain loops") {
    Dice dice(4);
    // Every remainder of the rows by 6, and of the columns' vectors by 4; whole and partial last vectors.
    for (const auto& [m, k, n] : std::vector<std::array<int64_t, 3>>{{1, 700, 333},
                                                                     {2, 3001, 400},
                                                                     {3, 2100, 330},
                                                                     {16, 1000, 160},
                                                                     {13, 900, 200},
                                                                     {17, 1300, 112},
                                                                     {60, 500, 90}}) {
      Array left = dice.array({m, k + 5});
      for (float& value : left.as<float>()) value = value < -0.5f ? 0 : value;  // One row skips its zeros.
      const Array right = dice.array({k, n + 3});
      const std::span<const float> a = left.as<float>(), b = right.as<float>();
      Floats expected(m * n);
      for (int64_t index = 0; index < m * n; ++index) {
        double total = 0;
        for (int64_t term = 0; term < k; ++term)
          total += double{a[index / n * (k + 5) + term]} * b[term * (n + 3) + index % n];
        expected[index] = static_cast<float>(total);
      }
      CHECK(distance(matmul(slice(Tensor(left), 1, 0, k), slice(Tensor(right), 1, 0, n)).floats(), expected) < 1e-6);
    }
  }

  TEST_CASE("convolutions of images that are too large for one tile equal their definitions") {
    Dice dice(5);
    const Tensor x = dice.tensor({2, 23, 21, 7}), weight = dice.tensor({5, 5, 7, 2});
    const Tensor y = convolve(x, weight, 1, 2), z = convolve_transposed(y, transpose(weight), 1, 2);
    CHECK(distance(y.floats(), convolved_by_hand(x, weight, y.shape(), 1, 2, false)) < 1e-6);
    CHECK(distance(z.floats(), convolved_by_hand(y, transpose(weight), z.shape(), 1, 2, true)) < 1e-6);
    // y is linear in the weight, so <dL/dw, w> = <y, y> for L = <y, y> / 2.
    const Tensor slope = make_node({Op::convolve_weight, DType::f32, weight.shape(), {1, 2}}, {x, y});
    CHECK(sum(slope * weight).item() == doctest::Approx(sum(square(y)).item()).epsilon(1e-5));
  }

  TEST_CASE("a value that is the same over several tiles is renewed when it changes") {
    Dice dice(6);
    const Tensor x = dice.tensor({6, 3, 128, 8}), by_image = dice.tensor({6, 1, 1, 8}),
                 by_band = dice.tensor({6, 3, 1, 1});
    const Floats values = x.floats(), images = by_image.floats(), bands = by_band.floats();
    Floats expected;
    for (size_t index = 0; index < values.size(); ++index)
      expected.push_back(values[index] + images[index / 3072 * 8 + index % 8] * bands[index / 1024]);
    CHECK(distance((x + by_image * by_band).floats(), expected) < 1e-6);
  }

  TEST_CASE("convolutions equal their definitions, in the GPU's rewritten form too") {
    for (const auto& device : {current_device(), cpu_posing_as_gpu(Precision::f32)}) {
      const DeviceScope scope(device);
      for (const auto& [kernel, stride, padding] :
           std::vector<std::array<int, 3>>{{4, 2, 1}, {5, 1, 2}, {3, 2, 0}, {1, 1, 2}}) {
        Dice dice(5);
        const Tensor x = dice.tensor({3, 6, 10, 3}), weight = dice.tensor({kernel, kernel, 3, 5});
        const Tensor y = convolve(x, weight, stride, padding), z = convolve_transposed(x, weight, stride, padding);
        CHECK(distance(y.floats(), convolved_by_hand(x, weight, y.shape(), stride, padding, false)) < 1e-6);
        CHECK(distance(z.floats(), convolved_by_hand(x, weight, z.shape(), stride, padding, true)) < 1e-6);
      }
    }
  }

  TEST_CASE("random draws have their distribution's moments, and derived keys are independent") {
    const RandomKey key(7);
    const Tensor uniform = key.uniform({200000}), normal = key.derive(1).normal({200000});
    CHECK(std::abs(mean(uniform).item() - 0.5) < 0.002);
    CHECK(std::abs(mean(square(uniform)).item() - 1. / 3) < 0.002);
    CHECK((min(uniform, 0).item() > 0 && max(uniform, 0).item() < 1));
    CHECK(std::abs(mean(square(normal)).item() - 1) < 0.01);
    CHECK(std::abs(mean(square(square(normal))).item() - 3) < 0.07);
    CHECK(std::abs(mean(normal * key.derive(2).normal({200000})).item()) < 0.007);
    CHECK(std::abs(mean(slice(normal, 0, 1, 200000) * slice(normal, 0, 0, -1)).item()) < 0.007);
    CHECK(RandomKey(7).uniform({5}).floats() == slice(uniform, 0, 0, 5).floats());
  }

  TEST_CASE("a shape error names the operation, the module and the shapes") {
    const Label label("rssm/mix");
    CHECK(error_of([] {
            matmul(zeros({16, 7}), zeros({6, 4}));
          }) == "matmul in rssm/mix: cannot multiply f32[16, 7] by f32[6, 4]; 7 != 6");
    CHECK(error_of([] {
            zeros({2, 3}) + zeros({2});
          }) == "add in rssm/mix: cannot broadcast f32[2, 3] with f32[2]; 3 != 2");
    CHECK(error_of([] { reshape(zeros({6}), {4, -1}); }) == "reshape in rssm/mix: f32[6] cannot become [4, -1]");
    CHECK(error_of([] { sum(zeros({6}), 1); }) == "sum in rssm/mix: f32[6] has no axis 1");
  }
}

}  // namespace bricks
