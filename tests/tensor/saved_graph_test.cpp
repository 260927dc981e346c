#include "tensor/saved_graph.h"

#include <fmt/core.h>

#include "tensor/ops.h"
#include "tensor/random.h"
#include "tensor/scan.h"
#include "tests/support.h"

namespace bricks {
namespace {

TEST_SUITE("saved graphs") {
  TEST_CASE("a saved graph holds the weights that it reads, with products of weights done") {
    const Tensor x = placeholder(DType::f32, {1, 2}), unread = placeholder(DType::f32, {3});
    const Tensor weight({1, 2, 3, 4}, {2, 2}), first({1, -1}, {1, 2}), second({5, 6, 7, 8}, {2, 2});
    const SavedGraph graph = save_graph({{"x", x}, {"unread", unread}, {"weight", weight}, {"second", second}},
                                        {{"y", matmul(x, weight) + matmul(first, second)}});

    CHECK(graph.examples() == NamedArrays{{"x", Array(DType::f32, {1, 2})}});
    REQUIRE(graph.arrays.size() == 2);
    CHECK(graph.arrays.begin()->second.floats() == std::vector<float>{-2, -2});
    CHECK(graph.arrays.at("weight") == weight.array());
    CHECK(graph({{"x", Tensor({10, 1}, {1, 2})}}).at("y").floats() == std::vector<float>{11, 22});
  }

  TEST_CASE("each primitive gives the same after saving") {
    const auto function = [](const Tensor& bytes) {
      const RandomKey key(1);
      const Tensor image = bytes / 255.f, weight(key.normal({4, 4, 2, 2}).array());
      const Tensor rows = reshape(convolve_transposed(convolve(image, weight, 2, 1), weight, 2, 1), {4, 8});
      NamedTensors results{
          {"views", concat({flip(transpose(rows), 0), slice(reshape(rows, {8, 4}), 1, 1, 3)})},
          {"reductions", sum(rows, 0) * max(rows, 1, Keep::axis) + where(rows > 0.f, key.uniform({4, 8}), -1.5f)},
          {"indices", put(rows, Tensor({2}, {1}), take(rows, argmax(select(rows, 1, 0), 0, Keep::axis)))},
          {"ranks", nth_smallest(straight_through(rows, -rows), {1, 6})}};
      for (const auto direction : {Scan::Direction::forward, Scan::Direction::backward}) {
        Scan time(4, direction);
        const Tensor total = time.carry(zeros({8})), count = time.carry(integer(-7));
        const Tensor next = tanh(matmul(total, reshape(weight, {8, 8})) + time.at(rows));
        time.advance({next, increment(count)});
        results[fmt::format("scan {}", results.size())] = time.stack(next) + time.last(total) + time.last(count);
      }
      return results;
    };
    const Tensor argument = placeholder(DType::u8, {1, 4, 4, 2});
    const Tensor bytes(cast(255.f * RandomKey(2).uniform(argument.shape()), DType::u8).array());
    const NamedTensors results = save_graph({{"bytes", argument}}, function(argument))({{"bytes", bytes}});
    for (const auto& [name, expected] : function(bytes)) CHECK(results.at(name).array() == expected.array());
  }

  TEST_CASE("a graph that does not hold together is refused") {
    const auto rebuild = [](const std::string& node) {
      const std::string sources = R"(["iota", "i32", [2, 3], [], [], ""], ["iota", "i32", [9], [], [], ""])";
      return SavedGraph{R"({"results": {"y": 2}, "nodes": [)" + sources + "," + node + "]}", {}}({});
    };
    CHECK(rebuild(R"(["slice", "i32", [2], [1], [0, 7], ""])").at("y").floats() == std::vector<float>{7, 8});
    for (const char* node :
         {R"(["slice", "i32", [3], [1], [0, 7], ""])", R"(["add", "f32", [2, 3], [0, 1], [], ""])",
          R"(["add", "f32", [9], [1], [], ""])", R"(["exp", "f32", [99], [1], [], ""])",
          R"(["exp", "f32", [9], [2], [], ""])", R"(["sum", "f32", [2], [0], [1, 2], ""])",
          R"(["matmul", "f32", [2, 3], [0, 0], [], ""])", R"(["data", "f32", [1], [], [], "absent"])",
          R"(["teleport", "f32", [9], [1], [], ""])", R"(["exp", "f64", [9], [1], [], ""])"}) {
      CHECK_THROWS_MESSAGE(rebuild(node), node);
    }
  }
}

}  // namespace
}  // namespace bricks
