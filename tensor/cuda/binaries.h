#pragma once

#include "tensor/cuda/source.h"
#include "tensor/io/cache.h"

namespace bricks::gpu {

bool has_nvrtc();  // It needs the toolkit, but no GPU.

// A CUBIN for each source: from the cache, or else compiled by NVRTC on all cores and stored there.
std::vector<std::string> binaries_for(const std::vector<Source>& sources, int architecture, const Cache& cache);

}  // namespace bricks::gpu
