#include "tensor/cuda/binaries.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <future>

#include "tensor/cuda/libraries.h"
#include "tensor/io/embedded.h"
#include "tensor/io/machine.h"

namespace bricks::gpu {

#if BRICKS_CUDA

namespace {

class Compiler {
 public:
  explicit Compiler(int architecture) : target_(fmt::format("--gpu-architecture=sm_{}", architecture)) {
    std::string headers;
    for (const EmbeddedFile& file : embedded_files()) {
      if (!file.name.starts_with("tensor/")) continue;
      header_names_.push_back(file.name.data());
      header_texts_.push_back(file.text.data());
      headers += file.text;
    }
    int major = 0, minor = 0;
    nvrtc_.nvrtcVersion(&major, &minor);
    identity_ = fmt::format("NVRTC {}.{} {} headers {}\n", major, minor, fmt::join(options(), " "), digest(headers));
  }

  std::string key(const Source& source) const { return identity_ + source.text; }

  std::string compile(const Source& source) const {
    nvrtcProgram program = nullptr;
    nvrtc_.nvrtcCreateProgram(&program, source.text.c_str(), "kernel.cu", static_cast<int>(header_names_.size()),
                              header_texts_.data(), header_names_.data());
    const Owned<nvrtcProgram> owner(program, [&](nvrtcProgram old) { nvrtc_.nvrtcDestroyProgram.unchecked(&old); });
    const auto fetch = [&](const auto& get_size, const auto& get) {
      size_t size = 0;
      get_size(program, &size);
      std::string content(size, '\0');
      get(program, content.data());
      return content;
    };
    const auto flags = options();
    const auto status = nvrtc_.nvrtcCompileProgram.unchecked(program, static_cast<int>(flags.size()), flags.data());
    if (status != NVRTC_SUCCESS) {
      const std::string log = fetch(nvrtc_.nvrtcGetProgramLogSize, nvrtc_.nvrtcGetProgramLog);
      throw Error(fmt::format("NVRTC cannot compile {}: {}\n{}", source.name, explain(status), log.c_str()));
    }
    return fetch(nvrtc_.nvrtcGetCUBINSize, nvrtc_.nvrtcGetCUBIN);
  }

 private:
  // Division and roots are good to 2 units in the last place. Denormals stay, since an i32 travels as a float's bits.
  std::vector<const char*> options() const {
    return {target_.c_str(), "--std=c++17", "--device-as-default-execution-space", "--prec-div=false",
            "--prec-sqrt=false"};
  }

  const Nvrtc& nvrtc_ = library<Nvrtc>();
  std::string target_, identity_;
  std::vector<const char*> header_names_, header_texts_;
};

}  // namespace

bool has_nvrtc() {
  try {
    library<Nvrtc>();
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::vector<std::string> binaries_for(const std::vector<Source>& sources, int architecture, const Cache& cache) {
  const Compiler compiler(architecture);
  std::vector<std::string> binaries(sources.size());
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t i = next++; i < sources.size(); i = next++) {
      const std::string key = compiler.key(sources[i]);
      binaries[i] = cache.find(key).value_or("");
      if (!binaries[i].empty()) continue;
      binaries[i] = compiler.compile(sources[i]);
      cache.insert(key, binaries[i]);
    }
  };
  std::vector<std::future<void>> workers(std::min<size_t>(sources.size(), std::min(usable_cores(), 32)));
  for (auto& worker : workers) worker = std::async(std::launch::async, work);
  for (auto& worker : workers) worker.get();
  return binaries;
}

#else

bool has_nvrtc() { return false; }

std::vector<std::string> binaries_for(const std::vector<Source>&, int, const Cache&) {
  throw Error("this build has no CUDA toolkit to compile kernels with");
}

#endif

}  // namespace bricks::gpu
