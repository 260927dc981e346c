#include "tests/tensor/cuda/shim.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <ucontext.h>

#include <cstdlib>

#include "tensor/io/embedded.h"
#include "tensor/io/files.h"
#include "tests/support.h"

namespace bricks {
namespace {

// CUDA's built-ins and tensor/cuda/hardware.cuh, for the host.
constexpr std::string_view kBuiltins = R"(
#include <utility>
#include "tensor/scalar.h"
#define __global__
#define __launch_bounds__(...)
#define __shared__ static
struct Coordinate { unsigned x; };
struct Hooks { Coordinate thread, block; void (*meet)(bool whole_block); };
extern "C" { Hooks hooks; }
#define threadIdx hooks.thread
#define blockIdx hooks.block

static void __syncthreads() { hooks.meet(true); }
static void atomicAdd(unsigned* address, unsigned value) { *address += value; }
static void atomicMax(unsigned* address, unsigned value) { if (value > *address) *address = value; }
static unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= ((low | 1ULL * high << 32) >> 8 * (selector >> 4 * i & 7) & 255) << 8 * i;
  return result;
}

namespace bricks::gpu {
static void admit_successor() {}
static void await_predecessor() {}
static void prefetch(const void*) {}
static unsigned pack_bfloat16(float low, float high) {
  return scalar::Bfloat16(low).bits | unsigned{scalar::Bfloat16(high).bits} << 16;
}
static float shuffle(float value, int lane_mask) {
  static float lanes[32];
  lanes[threadIdx.x % 32] = value;
  hooks.meet(false);
  value = lanes[threadIdx.x % 32 ^ lane_mask];
  hooks.meet(false);
  return value;
}
// The fragments of mma.m16n8k16, as the PTX manual lays them out.
static void multiply_fragments(float (&sums)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
  static float left[16][16], right[16][8];
  const int group = threadIdx.x % 32 / 4, pair = threadIdx.x % 4 * 2;
  const auto half = [](const unsigned* words, int i) { return scalar::from_bits(words[i / 2] >> i % 2 * 16 << 16); };
  for (int i = 0; i < 8; ++i) left[group + i / 2 % 2 * 8][pair + i % 2 + i / 4 * 8] = half(a, i);
  for (int i = 0; i < 4; ++i) right[pair + i % 2 + i / 2 * 8][group] = half(b, i);
  hooks.meet(false);
  for (int i = 0; i < 4; ++i) {
    for (int k = 0; k < 16; ++k) sums[i] += left[group + i / 2 * 8][k] * right[k][pair + i % 2];
  }
  hooks.meet(false);
}
}

template <class... Pointer>
static void call(void (*kernel)(Pointer...), void* const* operands) {
  [&]<auto... i>(std::index_sequence<i...>) { kernel(static_cast<Pointer>(operands[i])...); }(
      std::index_sequence_for<Pointer...>());
}
)";

struct Hooks {
  unsigned thread, block;
  void (*meet)(bool whole_block);
};

using Entry = void (*)(void* const* operands);

// Each warp runs as far as the next barrier before the next warp moves at all, which exposes a missing barrier.
class Grid {
 public:
  Grid(Hooks& hooks, Entry entry, std::vector<void*> operands, int threads)
      : hooks_(hooks), entry_(entry), operands_(std::move(operands)), fibers_(threads) {
    current = this;
    hooks.meet = [](bool whole_block) { current->pause(whole_block ? State::at_barrier : State::at_shuffle); };
  }

  void run_block(unsigned block) {
    hooks_.block = block;
    for (size_t thread = 0; thread < fibers_.size(); ++thread) begin(thread);
    for (bool unfinished = true; unfinished;) {
      unfinished = false;
      for (size_t first = 0; first < fibers_.size(); first += 32) {
        do {
          for (size_t thread = first; thread < first + 32; ++thread) resume(thread);
        } while (fibers_[first].state == State::at_shuffle);
        unfinished = unfinished || fibers_[first].state == State::at_barrier;
      }
    }
  }

 private:
  enum class State : uint8_t { at_barrier, at_shuffle, done };
  struct Fiber {
    ucontext_t context;
    State state;
  };

  void begin(size_t thread) {
    constexpr size_t kStackBytes = 64 << 10;
    static std::vector<std::byte> stacks(1024 * kStackBytes);
    Fiber& fiber = fibers_[thread];
    fiber.state = State::at_barrier;
    getcontext(&fiber.context);
    fiber.context.uc_stack = {.ss_sp = &stacks[thread * kStackBytes], .ss_flags = 0, .ss_size = kStackBytes};
    fiber.context.uc_link = &scheduler_;  // It returns, or the thread sanitizer's record of calls would overflow.
    const auto body = +[] {
      current->entry_(current->operands_.data());
      current->fibers_[current->hooks_.thread].state = State::done;
    };
    makecontext(&fiber.context, body, 0);
  }

  void resume(size_t thread) {
    if (fibers_[thread].state == State::done) return;
    hooks_.thread = thread;
    swapcontext(&scheduler_, &fibers_[thread].context);
  }

  void pause(State state) {
    Fiber& fiber = fibers_[hooks_.thread];
    fiber.state = state;
    swapcontext(&fiber.context, &scheduler_);
  }

  static inline Grid* current = nullptr;
  Hooks& hooks_;
  Entry entry_;
  std::vector<void*> operands_;
  std::vector<Fiber> fibers_;
  ucontext_t scheduler_ = {};
};

// One shared library, with `entry_N` for the text numbered N.
void* build(const std::map<std::string, std::pair<std::string, size_t>>& kernels) {
  const TemporaryFolder folder;
  std::filesystem::create_directories(folder / "tensor/cuda");
  for (const EmbeddedFile& file : embedded_files()) {
    if (file.name.starts_with("tensor/")) append_to_file(folder / file.name, file.text);
  }
  std::string all(kBuiltins);
  for (const auto& [text, label] : kernels) {
    all += fmt::format(
        "#define {0} kernel_{1}\n{2}#undef {0}\n"
        "extern \"C\" void entry_{1}(void* const* operands) {{ call(bricks::gpu::kernel_{1}, operands); }}\n",
        label.first, label.second, text);
  }
  append_to_file(folder / "kernels.cpp", all);
  setenv("BRICKS_SHIM_FOLDER", folder.path().c_str(), 1);
  const char* command =
      "cd \"$BRICKS_SHIM_FOLDER\" && ${CXX:-c++} -std=c++20 -O0 -w -shared -fPIC -fvisibility-inlines-hidden -I. "
      "-fsanitize=alignment -fsanitize-undefined-trap-on-error kernels.cpp -o kernels.so";
  if (std::system(command) != 0) throw Error("the host compiler refused the generated kernels");
  void* library = dlopen((folder / "kernels.so").c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) throw Error(dlerror());
  return library;
}

class ShimExecutable : public Executable {
 public:
  ShimExecutable(std::shared_ptr<const Program> program, std::vector<gpu::Recipe> recipes)
      : program_(std::move(program)), recipes_(std::move(recipes)) {
    for (const gpu::Recipe& recipe : recipes_) {
      for (const gpu::Call& call : recipe.calls) {
        if (const auto* source = std::get_if<gpu::Source>(&call.work))
          kernels_.try_emplace(source->text, source->name, kernels_.size());
      }
    }
    library_ = build(kernels_);
  }

  void run() override {
    for (const Launch& launch : program_->launches) {
      const gpu::Recipe& recipe = recipes_[launch.operation];
      const auto scratch = cpu_->allocate(recipe.scratch_bytes + 1);
      std::memset(scratch.get(), 0x7f, recipe.scratch_bytes);  // As on a GPU, it holds what others left there.
      for (const gpu::Call& call : recipe.calls) {
        const std::vector<void*> operands = call.addresses(launch, scratch.get());
        if (const auto* source = std::get_if<gpu::Source>(&call.work)) {
          run_kernel(*source, operands);
        } else {
          run_product(std::get<Product>(call.work), operands, launch.module);
        }
      }
    }
  }

  std::vector<double> profile() override { throw Error("the launch shim keeps no time"); }

 private:
  void run_kernel(const gpu::Source& source, const std::vector<void*>& operands) const {
    void* entry = dlsym(library_, fmt::format("entry_{}", kernels_.at(source.text).second).c_str());
    Grid grid(*static_cast<Hooks*>(dlsym(library_, "hooks")), reinterpret_cast<Entry>(entry), operands, source.threads);
    for (unsigned block = 0; block < source.blocks; ++block) grid.run_block(block);
  }

  void run_product(const Product& product, const std::vector<void*>& operands, const std::string* module) const {
    const auto bytes = gpu::operand_bytes(product);
    const auto region = [&](int i) {
      return Region{static_cast<std::byte*>(operands[i]), static_cast<size_t>(bytes[i])};
    };
    const Launch launch = {.inputs = {region(0), region(1)}, .outputs = {region(2)}, .module = module};
    cpu_->load(std::make_shared<Program>(Program{{product}, {launch}}))->run();
  }

  std::shared_ptr<const Program> program_;
  std::vector<gpu::Recipe> recipes_;
  std::map<std::string, std::pair<std::string, size_t>> kernels_;  // Text -> name, number.
  void* library_ = nullptr;
  std::shared_ptr<Device> cpu_ = cpu_device(1);
};

}  // namespace

std::unique_ptr<Executable> ShimDevice::load(std::shared_ptr<const Program> program) {
  const auto alignments = gpu::alignments_of(*program);
  std::vector<gpu::Recipe> recipes(alignments.size());
  for (size_t i = 0; i < recipes.size(); ++i)
    recipes[i] = gpu::recipe_for(program->operations[i], alignments[i], chip_, features_);
  return std::make_unique<ShimExecutable>(std::move(program), std::move(recipes));
}

}  // namespace bricks
