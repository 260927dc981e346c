#pragma once

#include "rl/language/grounding.h"
#include "tensor/io/cache.h"

namespace bricks {

// What a frozen model makes of frames, kept on disk under the model's identity and the frames' content. Any number of
// processes may share the folder, and a damaged entry is computed again.
class FeatureCache {
 public:
  using OnProgress = std::function<void(int64_t rows)>;
  using Compute = std::function<Array(const Array& frames, const OnProgress& on_progress)>;

  FeatureCache(const GroundingConfig& config, std::string identity, Compute compute);

  Array of(const Array& frames) const;

  void prepare(const std::vector<Footage>& episodes);  // Reads them one at a time, and shows a progress bar.
  Array of_episode(size_t index) const;                // Of a prepared one; reads no frames unless its entry is lost.

 private:
  std::string key_of(const Array& frames) const;
  std::string compute_and_keep(const Array& frames, const OnProgress& on_progress) const;

  std::filesystem::path folder_;
  Cache cache_;
  std::string identity_;
  Compute compute_;
  std::vector<Footage> episodes_;
  std::vector<std::string> keys_;
};

}  // namespace bricks
