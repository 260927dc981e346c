#include "tests/tensor/cuda/recording_device.h"

#include <set>

#include "tensor/cuda/binaries.h"
#include "tensor/cuda/recipe.h"

namespace bricks {

std::vector<gpu::Source> RecordingDevice::sources() const {
  std::vector<gpu::Source> found;
  std::set<std::string> seen;
  const auto collect = [&](const gpu::Recipe& recipe) {
    for (const gpu::Call& call : recipe.calls) {
      const auto* source = std::get_if<gpu::Source>(&call.work);
      if (source && seen.insert(source->text).second) found.push_back(*source);
    }
  };
  for (const auto& program : programs_) {
    const auto alignments = gpu::alignments_of(*program);
    for (size_t i = 0; i < alignments.size(); ++i) {
      for (const bool cudnn : {true, false})
        collect(gpu::recipe_for(program->operations[i], alignments[i], {}, {.cudnn = cudnn}));
    }
  }
  return found;
}

size_t RecordingDevice::compile_sources() const {
  return gpu::binaries_for(sources(), gpu::Chip().architecture, Cache(std::filesystem::path())).size();
}

}  // namespace bricks
