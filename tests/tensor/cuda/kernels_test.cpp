// The CUDA back end's kernels, without a GPU.

#include <set>

#include "tensor/cuda/binaries.h"
#include "tensor/cuda/generate.h"
#include "tests/support.h"
#include "tests/tensor/cuda/cases.h"
#include "tests/tensor/cuda/shim.h"
#include "tests/tensor/support.h"

namespace bricks {
namespace {

Trial all_cases() {
  Trial trial;
  add_fused_kernels(trial);
  add_skinny_products(trial);
  add_convolutions(trial);
  add_indexing(trial);
  return trial;
}

// y = x[::stride]
Kernel copy_of(int64_t count, int64_t stride) {
  return {.rows = count,
          .inputs = {DType::bf16},
          .outputs = {DType::bf16},
          .instructions = {{.op = Op::buffer, .input = 0, .layout = Layout({{count, stride}})}},
          .stores = {{.layout = Layout::contiguous(count)}}};
}

bool mentions(const gpu::Source& source, std::string_view text) { return source.text.find(text) != std::string::npos; }

}  // namespace

TEST_SUITE_BEGIN("tensor");

TEST_CASE("GPU kernels tiled for latency agree with the CPU under the launch shim") {
  ShimDevice shim({}, {.patch_bytes = 20000});
  all_cases().check(shim, 1e-5);
}

TEST_CASE("GPU kernels tiled for bandwidth agree with the CPU under the launch shim") {
  ShimDevice shim({.multiprocessors = 1}, {});  // To so small a card, these cases are large.
  Trial trial;
  add_fused_kernels(trial);
  add_skinny_products(trial);
  trial.check(shim, 1e-5);
}

TEST_CASE("the compiler's kernels for random graphs agree with the CPU under the launch shim") {
  const auto values_on = [](std::shared_ptr<Device> device) {
    const DeviceScope scope(std::move(device));
    Tensors results;
    for (unsigned seed = 0; seed < 12; ++seed) {
      Dice dice(seed);
      Tensors values = {dice.tensor({dice.pick<int64_t>({2, 35}), 4, dice.pick<int64_t>({8, 33, 96})})};
      for (int count = 0; count < 12; ++count) grow_random_graph(values, dice, false);
      results.insert(results.end(), {values.back(), dice.pick(values)});
    }
    evaluate(results);
    std::vector<std::vector<float>> found;
    for (const Tensor& result : results) found.push_back(result.floats());
    return found;
  };
  const auto actual = values_on(std::make_shared<ShimDevice>(gpu::Chip(), gpu::Features(), Precision::f32));
  const auto expected = values_on(cpu_device());
  for (size_t i = 0; i < actual.size(); ++i) CHECK(distance(actual[i], expected[i], 0.1) < 1e-5);
}

TEST_CASE("NVRTC compiles every form of GPU kernel" * doctest::skip(!gpu::has_nvrtc())) {
  RecordingDevice recorder;
  all_cases().load(recorder);
  std::set<std::string> forms;
  for (const gpu::Source& source : recorder.sources()) forms.insert(source.name.substr(0, source.name.find('_')));
  CHECK((forms ==
         std::set<std::string>{"claim", "extract", "fused", "gather", "overlap", "scatter", "select", "skinny"}));
  CHECK_NOTHROW(recorder.compile_sources());
}

TEST_CASE("NVRTC's binaries are cached for each architecture" * doctest::skip(!gpu::has_nvrtc())) {
  const TemporaryFolder folder;
  const Cache cache(folder.path());
  const auto entries = [&] { return std::distance(std::filesystem::directory_iterator(folder.path()), {}); };
  const std::vector sources = {gpu::generate(copy_of(int64_t{3} << 31, 1), {16, 16}, {})};
  const auto binaries = gpu::binaries_for(sources, 90, cache);
  CHECK(binaries.at(0).starts_with("\177ELF"));
  CHECK((gpu::binaries_for(sources, 90, cache) == binaries));
  CHECK(entries() == 1);
  CHECK((gpu::binaries_for(sources, 75, cache) != binaries));
  CHECK(entries() == 2);
  CHECK_THROWS_WITH_AS(gpu::binaries_for({{"broken", "nonsense"}}, 90, cache), doctest::Contains("broken"), Error);
}

TEST_CASE("generated accesses are as wide as alignment allows") {
  CHECK(mentions(gpu::generate(copy_of(1 << 22, 1), {256, 256}, {}), "load<8, 8>"));
  CHECK(mentions(gpu::generate(copy_of(1 << 22, 1), {4, 256}, {}), "load<8, 2>"));
  CHECK(!mentions(gpu::generate(copy_of(1 << 22, 3), {256, 256}, {}), "load<"));
}

TEST_CASE("generated indices have 64 bits only where they must") {
  CHECK(mentions(gpu::generate(copy_of(1 << 20, 1), {2, 2}, {}), "Index = int"));
  CHECK(mentions(gpu::generate(copy_of(1 << 20, 1 << 12), {2, 2}, {}), "Index = long long"));
}

TEST_CASE("products of few aligned bf16 rows take the skinny kernel") {
  const auto is_ours = [](int64_t m, DType type, int64_t alignment) {
    const Product product = {1, m, 1536, 1024, {false, 1024}, {false, 1536}, type, type};
    return std::holds_alternative<gpu::Source>(gpu::recipe_for(product, {alignment, 16, 16}, {}, {}).calls.at(0).work);
  };
  CHECK(is_ours(16, DType::bf16, 16));
  CHECK(!is_ours(1024, DType::bf16, 16));
  CHECK(!is_ours(16, DType::f32, 16));
  CHECK(!is_ours(16, DType::bf16, 8));
}

TEST_CASE("convolution by patches needs bounded scratch memory") {
  for (const Op pass : {Op::convolve, Op::convolve_input, Op::convolve_weight}) {
    const Convolution shape = {pass, 10240, 32, 32, 32, 64, 4, 2, 1, DType::bf16};
    CHECK(gpu::recipe_for(shape, {256, 256, 256}, {}, {.cudnn = false}).scratch_bytes < 65 << 20);
  }
}

TEST_SUITE_END();

}  // namespace bricks
