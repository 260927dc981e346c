#include "tensor/compile.h"

#include "tensor/node.h"
#include "tensor/scan.h"
#include "tensor/variable.h"
#include "tests/tensor/support.h"

namespace bricks {
namespace {

using Floats = std::vector<float>;

Tensors random_graph(unsigned seed) {
  Dice dice(seed);
  Tensors values = {
      dice.tensor({dice.pick<int64_t>({2, 6, 35}), dice.pick<int64_t>({3, 4}), dice.pick<int64_t>({8, 12, 33})})};
  for (int count = 0; count < 14; ++count) grow_random_graph(values, dice, false);
  return {values.back(), dice.pick(values), dice.pick(values)};
}

int64_t kernels_of(const Tensors& results) {
  NamedTensors named;
  for (const Tensor& result : results) named[std::to_string(named.size())] = result;
  return compile([&](const NamedTensors&) { return named; }).cost().kernels;
}

Tensor normalize(const Tensor& x) {
  const Tensor centred = x - mean(x, -1, Keep::axis);
  return centred * rsqrt(mean(square(centred), -1, Keep::axis) + 1e-3f);
}

}  // namespace

TEST_SUITE("tensor") {
  TEST_CASE("random graphs give the same values fused and one node at a time") {
    const auto posing = cpu_posing_as_gpu(Precision::f32);
    for (unsigned seed = 0; seed < 300; ++seed) {
      CAPTURE(seed);
      const DeviceScope scope(seed % 2 ? posing : current_device());
      const Tensors fused = random_graph(seed), unfused = random_graph(seed);
      evaluate(fused);
      for (const Tensor& node : topological_order(unfused)) evaluate({node});
      for (size_t index = 0; index < fused.size(); ++index) {
        CHECK(distance(fused[index].floats(), unfused[index].floats(), 0.1) < 1e-5);
      }
    }
  }

  TEST_CASE("a norm with its gates, and a softmax with its arg-max, are one kernel each") {
    Dice dice(1);
    const Tensor x = dice.tensor({16, 96}), state = dice.tensor({16, 32});
    const auto [reset, candidate, update] = split<3>(normalize(x) * dice.tensor({96}));
    CHECK(kernels_of({lerp(state, tanh(sigmoid(reset) * candidate), sigmoid(update - 1.f))}) == 1);

    const Tensor logits = reshape(x + dice.tensor({96}), {16, 8, 12});
    const Tensor weights = exp(logits - max(logits, -1, Keep::axis));
    const Tensor probabilities = weights / sum(weights, -1, Keep::axis);
    CHECK(kernels_of({probabilities, equal(argmax(probabilities, -1, Keep::axis), arange(12))}) == 1);
  }

  TEST_CASE("column sums leave the kernel that computes their terms") {
    const Tensor y = normalize(Dice(1).tensor({4000, 32}));
    CHECK(kernels_of({y, sum(y, 0), sum(square(y), 0)}) == 3);  // And one each to add up the partial sums.
  }

  TEST_CASE("repeated and unused work is not done, and memory is reused") {
    Dice dice(1);
    const Tensor x = dice.tensor({512, 64}), weight = dice.tensor({64, 64});
    const Compiled twice = compile([&](const NamedTensors&) {
      matmul(exp(x), weight);
      return NamedTensors{{"y", matmul(x, weight) + matmul(stop_gradient(x), weight)}};
    });
    CHECK(twice.cost().flops == 2 * 512 * 64 * 64);

    Tensor chain = x;
    for (int layer = 0; layer < 20; ++layer) chain = tanh(matmul(chain, weight));
    CHECK(compile([&](const NamedTensors&) { return NamedTensors{{"y", chain}}; }).cost().bytes < 4 * x->bytes());
  }

  TEST_CASE("a residual stream costs each layer the same, however deep it is") {
    const auto bytes_moved = [](int layers) {
      Dice dice(1);
      Tensor stream = dice.tensor({256, 32});
      for (int layer = 0; layer < layers; ++layer) stream = stream + matmul(normalize(stream), dice.tensor({32, 32}));
      int64_t bytes = 0;
      for (const ProfileEntry& entry : compile([&](const NamedTensors&) {
                                         return NamedTensors{{"y", stream}};
                                       }).profile())
        bytes += entry.bytes;
      return bytes;
    };
    CHECK(bytes_moved(30) - bytes_moved(20) == bytes_moved(20) - bytes_moved(10));
  }

  TEST_CASE("results do not depend on the number of threads") {
    auto run = [](int threads) {
      const DeviceScope scope(cpu_device(threads));
      Dice dice(1);
      const Tensor features = normalize(convolve(dice.tensor({40, 16, 16, 5}), dice.tensor({4, 4, 5, 24}), 2, 1));
      const Tensor rows = reshape(features, {-1, 96});
      const Tensor weight = dice.tensor({700, 1003});
      const Tensor few_rows = matmul(dice.tensor({9, 700}), weight), one_row = matmul(dice.tensor({1, 700}), weight);
      return concat({flatten(matmul(transpose(rows), rows) + sum(exp(rows), 0) + sum(rows)), flatten(few_rows),
                     flatten(one_row)})
          .array();
    };
    CHECK(run(1) == run(5));
  }

  TEST_CASE("a step reads its arguments and variables afresh, and sees its own assignments") {
    const Variable total(DType::f32, {2});
    const Compiled step = compile(
        [&](const NamedTensors& arguments) {
          const Tensor before = total.value();
          total.assign(before + arguments.at("x"));
          return NamedTensors{{"before", before}, {"after", total.value()}};
        },
        {{"x", Array(DType::f32, {2})}});
    CHECK(total.read().floats() == Floats{0, 0});
    step.run({{"x", Array(Floats{1, 2}, {2})}});
    const Tensor snapshot = total.value();
    step.run({{"x", Array(Floats{10, 20}, {2})}});
    CHECK(step.result("before").floats() == Floats{1, 2});
    CHECK(step.result("after").floats() == Floats{11, 22});
    CHECK((snapshot + total.value()).floats() == Floats{12, 24});
  }

  TEST_CASE("assignments never disturb a reader of the old value") {
    for (unsigned seed = 0; seed < 150; ++seed) {
      CAPTURE(seed);
      Dice dice(seed);
      const Shape shape = {dice.pick<int64_t>({4, 40}), 40};
      const std::vector<Variable> variables = {Variable(dice.array(shape)), Variable(dice.array(shape)),
                                               Variable(dice.array(shape))};
      auto next = [&] {
        Dice choices(seed);
        Tensors values = {variables[0].value(), variables[1].value(), variables[2].value()};
        for (int count = choices.below(6); count > 0; --count) grow_random_graph(values, choices, false);
        return Tensors{fit(values.back(), shape), fit(choices.pick(values), shape), fit(choices.pick(values), shape)};
      };
      const Tensors expected = next();
      compile([&](const NamedTensors&) {
        assign(variables, next());
        return NamedTensors();
      }).run();
      for (size_t index = 0; index < variables.size(); ++index) {
        CHECK(distance(variables[index].read().floats(), expected[index].floats(), 0.1) < 1e-5);
      }
    }
  }

  TEST_CASE("put writes only its rows of a variable") {
    const Variable table(DType::f32, {100000, 2});
    table.write_rows(5, Array(Floats{1, 2}, {1, 2}));
    const Compiled step = compile([&](const NamedTensors&) {
      const Tensor rows = take(table.value(), Tensor({5}, {1}));
      table.assign(put(table.value(), Tensor({6}, {1}), rows * 3.f));
      return NamedTensors();
    });
    step.run();
    CHECK(slice(table.value(), 0, 4, 8).floats() == Floats{0, 0, 1, 2, 3, 6, 0, 0});
    CHECK(step.cost().bytes < 10000);
  }

  TEST_CASE("what tracing cannot do is an error") {
    const Variable variable(DType::f32, {});
    auto tracing = [](const std::function<void()>& action) {
      return error_of([&] { compile([&](const NamedTensors&) { return action(), NamedTensors(); }); });
    };
    CHECK(tracing([&] { variable.value().item(); }).find("none exists while a step is traced") != std::string::npos);
    CHECK(tracing([&] { variable.read(); }).find("Use value() and assign()") != std::string::npos);
    CHECK(tracing([&] { variable.assign(zeros({2})); }) == "assign: f32[2] does not fit a variable of f32[]");
    Tensor leaked;
    tracing([&] { leaked = variable.value() + 1.f; });
    CHECK(error_of([&] { leaked.item(); }).find("Return the tensor as a result") != std::string::npos);
    CHECK(tracing([&] { variable.assign(leaked); }).find("trace of another step") != std::string::npos);

    const Compiled step =
        compile([](const NamedTensors& arguments) { return arguments; }, {{"x", Array(DType::f32, {2})}});
    CHECK(error_of([&] { step.run(); }) == "run: argument 'x' is missing");
    CHECK(error_of([&] {
            step.run({{"x", Array(DType::u8, {2})}});
          }) == "run: argument 'x' is u8[2] but the step was compiled for f32[2]");
  }

  TEST_CASE("many rounds of splitting and joining compile") {
    const Tensor start = Dice(1).tensor({8, 8});
    Tensor x = start;
    for (int round = 0; round < 16; ++round) {  // Eight rotations along each axis, through 8^16 paths.
      Tensors parts = split(x, 8, round % 2);
      std::rotate(parts.begin(), parts.begin() + 1, parts.end());
      x = concat(parts, round % 2);
    }
    const Tensor scales({1, 2}, {2, 1, 1});
    CHECK((abs(x) * scales).floats() == (abs(start) * scales).floats());
  }

  TEST_CASE("a very long graph is built, evaluated and destroyed without recursion") {
    Tensor x({0}, {1});
    for (int count = 0; count < 30000; ++count) x = x + 1.f;
    CHECK(x.item() == 30000);
    for (int count = 0; count < 300000; ++count) x = -x;
  }
}

}  // namespace bricks
