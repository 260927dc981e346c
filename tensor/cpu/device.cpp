#include "tensor/device.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>
#include <mutex>

#include "tensor/cpu/fused.h"
#include "tensor/cpu/products.h"
#include "tensor/io/machine.h"

namespace bricks {
namespace {

using namespace cpu;

// One pool serves one program at a time, and the default device is shared by all threads.
struct Workers {
  explicit Workers(int threads) : pool(threads) {}
  ThreadPool pool;
  std::mutex mutex;
};

// Runs f32 arithmetic on operands of either float type. bf16 is converted whole: it is here for tests, not for speed.
template <class Function>
void in_floats(const Launch& launch, DType input_type, DType output_type, const Function& function) {
  std::array<std::vector<float>, 3> copies;
  auto floats = [&](int number, const Region& region, DType dtype) {
    if (dtype == DType::f32) return reinterpret_cast<float*>(region.address);
    const auto* values = reinterpret_cast<const scalar::Bfloat16*>(region.address);
    copies[number].assign(values, values + region.bytes / sizeof(*values));
    return copies[number].data();
  };
  const Region& output = launch.outputs[0];
  function(floats(0, launch.inputs[0], input_type), floats(1, launch.inputs[1], input_type),
           floats(2, output, output_type));
  std::ranges::transform(copies[2], reinterpret_cast<scalar::Bfloat16*>(output.address),
                         [](float value) { return scalar::Bfloat16(value); });
}

void execute(const Product& product, const Launch& launch, ThreadPool& pool) {
  in_floats(launch, product.input_type, product.output_type,
            [&](const float* a, const float* b, float* output) { multiply(product, a, b, output, pool); });
}

void execute(const Convolution& convolution, const Launch& launch, ThreadPool& pool) {
  in_floats(launch, convolution.type, convolution.type, [&](const float* first, const float* second, float* output) {
    convolve(convolution, first, second, output, pool);
  });
}

int64_t table_row(const Launch& launch, int64_t number, int64_t table_rows) {
  return std::clamp<int64_t>(reinterpret_cast<const int32_t*>(launch.inputs[1].address)[number], 0, table_rows - 1);
}

void execute(const Gather& gather, const Launch& launch, ThreadPool&) {
  for (int64_t number = 0; number < gather.count; ++number) {
    std::copy_n(launch.inputs[0].address + table_row(launch, number, gather.table_rows) * gather.row_bytes,
                gather.row_bytes, launch.outputs[0].address + number * gather.row_bytes);
  }
}

void execute(const Scatter& scatter, const Launch& launch, ThreadPool&) {
  for (int64_t number = 0; number < scatter.count; ++number) {
    std::copy_n(launch.inputs[0].address + number * scatter.row_bytes, scatter.row_bytes,
                launch.outputs[0].address + table_row(launch, number, scatter.table_rows) * scatter.row_bytes);
  }
}

void execute(const Selection& selection, const Launch& launch, ThreadPool&) {
  auto* result = reinterpret_cast<float*>(launch.outputs[0].address);
  float* row = scratch(selection.width);
  for (int64_t number = 0; number < selection.rows; ++number) {
    std::copy_n(reinterpret_cast<const float*>(launch.inputs[0].address) + number * selection.width, selection.width,
                row);
    for (int64_t rank : selection.ranks) {
      std::nth_element(row, row + rank, row + selection.width,
                       [](float a, float b) { return a < b || (std::isnan(b) && !std::isnan(a)); });
      *result++ = row[rank];
    }
  }
}

class CpuExecutable : public Executable {
 public:
  CpuExecutable(std::shared_ptr<const Program> program, std::shared_ptr<Workers> workers)
      : program_(std::move(program)), workers_(std::move(workers)) {
    for (const Operation& operation : program_->operations) {
      routines_.push_back(std::visit([this](const auto& form) { return routine(form); }, operation));
    }
  }

  void run() override {
    run_each([] {});
  }

  std::vector<double> profile() override {
    std::vector<double> seconds;
    auto start = std::chrono::steady_clock::now();
    run_each([&] {
      const auto now = std::chrono::steady_clock::now();
      seconds.push_back(std::chrono::duration<double>(now - std::exchange(start, now)).count());
    });
    return seconds;
  }

 private:
  using Routine = std::function<void(const Launch&)>;

  Routine routine(const Kernel& kernel) {
    return [this, fused = FusedKernel(kernel)](const Launch& launch) { fused.run(launch, workers_->pool); };
  }
  template <class Form>
  Routine routine(const Form& form) {
    return [this, &form](const Launch& launch) { execute(form, launch, workers_->pool); };
  }

  template <class Callback>
  void run_each(const Callback& after_launch) {
    const std::scoped_lock lock(workers_->mutex);
    const FlushSubnormals flush;
    for (const Launch& launch : program_->launches) {
      routines_[launch.operation](launch);
      after_launch();
    }
  }

  std::shared_ptr<const Program> program_;
  std::shared_ptr<Workers> workers_;
  std::vector<Routine> routines_;
};

class CpuDevice : public Device {
 public:
  CpuDevice(int threads, Precision precision) : workers_(std::make_shared<Workers>(threads)), precision_(precision) {}

  std::string description() const override {
    const int threads = workers_->pool.threads();
    return fmt::format("CPU, {} thread{}", threads, threads == 1 ? "" : "s");
  }
  Target target() const override { return {precision_}; }

  size_t available_bytes() const override { return available_memory(); }

  size_t peak_bytes() const override {
    rusage usage = {};
    getrusage(RUSAGE_SELF, &usage);
    return static_cast<size_t>(usage.ru_maxrss) * 1024;
  }

  // Mapped pages are zero and take no memory until they are written.
  std::shared_ptr<std::byte> allocate(size_t bytes) override {
    const size_t length = std::max<size_t>(bytes, 1);
    void* memory = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
      throw InputError(fmt::format("out of memory for another {} MB; use a smaller batch or model", bytes >> 20));
    madvise(memory, length, MADV_HUGEPAGE);
    return {static_cast<std::byte*>(memory), [length](std::byte* address) { munmap(address, length); }};
  }

  void upload(std::byte* destination, std::span<const std::byte> source) override {
    std::copy_n(source.data(), source.size(), destination);
  }
  void download(std::span<std::byte> destination, const std::byte* source) override {
    std::copy_n(source, destination.size(), destination.begin());
  }
  void synchronize() override {}

  std::unique_ptr<Executable> load(std::shared_ptr<const Program> program) override {
    return std::make_unique<CpuExecutable>(std::move(program), workers_);
  }

 private:
  std::shared_ptr<Workers> workers_;
  Precision precision_;
};

}  // namespace

std::shared_ptr<Device> cpu_device(int threads, Precision precision) {
  return std::make_shared<CpuDevice>(threads, precision);
}

}  // namespace bricks
