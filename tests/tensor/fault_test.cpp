#include "tensor/fault.h"

#include <cmath>

#include "autograd/grad.h"
#include "tensor/compile.h"
#include "tensor/ops.h"
#include "tensor/scan.h"
#include "tensor/variable.h"
#include "tests/posing_device.h"
#include "tests/support.h"

namespace bricks {
namespace {

// What is found after one run of a step that takes `values` as its argument, or "" if nothing.
std::string fault_of(const std::vector<float>& values, const std::function<Tensor(const Tensor&)>& function) {
  const NamedArrays arguments{{"x", Array(values, {std::ssize(values)})}};
  Tensor traced;
  const Compiled step = compile(
      [&](const NamedTensors& given) {
        return NamedTensors{{"y", traced = function(given.at("x"))}};
      },
      arguments);
  step.run(arguments);
  const std::optional<Fault> fault = find_fault({traced});
  return fault ? to_string(*fault) : "";
}

Tensor in_module(const std::string& module, Tensor (*function)(const Tensor&), const Tensor& x) {
  const Label label(module);
  return function(x);
}

// The carry is multiplied by each entry in turn.
Tensor products(const Tensor& x, Scan::Direction direction) {
  const Label label("core");
  Scan time(x.extent(0), direction);
  const Tensor carry = time.carry(ones({2}));
  const Tensor next = carry * time.at(x);
  time.advance({next});
  return sum(time.stack(next - 1.f)) + sum(time.last(carry));
}

}  // namespace

TEST_SUITE("tensor") {
  TEST_CASE("a fault is the operation that first made a NaN or an infinity, with its module") {
    for (const auto& device : {cpu_device(), cpu_posing_as_gpu(Precision::f32), cpu_posing_as_gpu(Precision::bf16)}) {
      const DeviceScope scope(device);
      const auto model = [](const Tensor& x) {
        const Tensor hidden = in_module("encoder", exp, matmul(reshape(x, {1, 2}), Tensor({1, 0, 1, 1}, {2, 2})));
        return mean(in_module("head", log, hidden - 1.f));
      };
      CHECK(fault_of({1, 2}, model) == "");
      CHECK(fault_of({64, 32}, model) == "exp in encoder, giving f32[1, 2] from operands of up to 96");
      CHECK(fault_of({0, -64}, model) == "log in head, giving f32[1, 2] from operands of up to 1");
      CHECK(fault_of({1, 2}, [&](const Tensor& x) { return sqrt(-model(x)); }).starts_with("sqrt after head"));
      CHECK(fault_of({0, NAN}, model) == "a variable, giving f32[2]");
    }
  }

  TEST_CASE("a fault in a scan is found at its step, whichever way it runs") {
    const std::vector<float> factors{1e30f, 1, 1, 1e20f, 1, 1e20f};
    CHECK(fault_of(factors, [](const Tensor& x) { return products(x, Scan::Direction::forward); }) ==
          "multiply in core, giving f32[2] at step 3 of a scan from operands of up to 1e+30 and 1e+20");
    CHECK(fault_of({1, 1e20f, 1, 1e30f, 1, 1}, [](const Tensor& x) {
            return products(x, Scan::Direction::backward);
          }) == "multiply in core, giving f32[2] at step 1 of a scan from operands of up to 1e+30 and 1e+20");
    CHECK(fault_of({1, 1, 0, 1}, [](const Tensor& x) {
            return products(in_module("input", log, x) + 1.f, Scan::Direction::forward);
          }).starts_with("log in input"));
  }

  TEST_CASE("a fault in a gradient is found in the module of its forward operation") {
    const auto gradient = [](const Tensor& x) { return sum(grad(sum(in_module("norm", sqrt, x)), {x})[0]); };
    CHECK(fault_of({4, 1}, gradient) == "");
    CHECK(fault_of({4, 0}, gradient).starts_with("divide in norm"));
  }

  TEST_CASE("masks and guarded branches are no fault, and the search changes no variable") {
    const Variable runs(DType::f32, {});
    const auto model = [&](const Tensor& x) {
      runs.assign(runs.value() + 1.f);
      const Tensor masked = exp(x + Tensor({0, -INFINITY, 0}, {3})), guarded = in_module("guarded", log, x);
      return sum(masked + where(x > 0.f, guarded, in_module("culprit", exp, -x)));
    };
    CHECK(fault_of({1, -1, 0}, model) == "");
    CHECK(fault_of({1, -100, 0}, model).starts_with("exp in culprit"));
    CHECK(runs.read().floats()[0] == 2);
  }
}

}  // namespace bricks
