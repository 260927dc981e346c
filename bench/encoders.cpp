// Times the real encoders from 64 x 64 frames to embeddings: `build/bench/encoders [cuda | cpu THREADS]`. It prints one
// JSON object for each, which bench/encoders.py compares with transformers.
#include <fmt/core.h>

#include <ctime>

#include "bench/timing.h"
#include "pretrained/dinov2.h"
#include "pretrained/xclip.h"
#include "tensor/io/machine.h"

namespace bricks {
namespace {

void time_model(const std::string& name, Batches embed, int threads) {
  const bool is_gpu = current_device()->target().gpu;
  const int64_t count = is_gpu ? 256 : 32;
  const Array frames = cast(255.f * RandomKey(0).uniform({count, 64, 64, 3}), DType::u8).array();
  int calls = 0;
  embed(frames);
  const std::clock_t start = std::clock();
  const double milliseconds = milliseconds_of([&] {
    embed(frames);
    ++calls;
  });
  const double processor = 1000. * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / calls;
  fmt::print(R"({{"model": "{}", "device": "{}", "threads": {}, "frames": {}, "ms": {:.1f}, "processor_ms": {:.1f}}})"
             "\n",
             name, is_gpu ? "cuda" : "cpu", threads, count, milliseconds, processor);
}

}  // namespace
}  // namespace bricks

int main(int count, char** arguments) {
  using namespace bricks;
  const int threads = count > 2 ? std::stoi(arguments[2]) : usable_cores();
  const DeviceScope device(count > 2 ? cpu_device(threads) : chosen_device(count, arguments));
  const PretrainedModel xclip("microsoft/xclip-base-patch32"), dinov2("facebook/dinov2-small");
  time_model(xclip.name(), XclipVideo(xclip, Weights(xclip)).embedding_batches(), threads);
  time_model(dinov2.name(), Dinov2(dinov2, Weights(dinov2)).feature_batches(), threads);
}
