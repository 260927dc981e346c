#include "rl/language/feature_cache.h"

#include <fmt/core.h>

#include "rl/progress.h"
#include "tensor/io/files.h"
#include "tensor/io/npy.h"

namespace bricks {
namespace {

std::filesystem::path folder_of(const GroundingConfig& config) {
  if (!config.cache.empty()) return config.cache;
  const std::filesystem::path shared = Cache::default_folder();
  if (shared.empty()) throw InputError("there is no folder to keep embeddings in. Set BRICKS_CACHE.");
  return shared / "embeddings";
}

}  // namespace

FeatureCache::FeatureCache(const GroundingConfig& config, std::string identity, Compute compute)
    : folder_(folder_of(config)), cache_(folder_), identity_(std::move(identity)), compute_(std::move(compute)) {}

std::string FeatureCache::key_of(const Array& frames) const {
  return fmt::format("{} f32 {} {}\n", identity_, to_string(frames.shape()), digest(as_text(frames.bytes())));
}

// Gives what the cache then holds, which is another process's result if that came first.
std::string FeatureCache::compute_and_keep(const Array& frames, const OnProgress& on_progress) const {
  if (auto kept = cache_.insert(key_of(frames), encode_npy(compute_(frames, on_progress)))) return std::move(*kept);
  throw Error(fmt::format("cannot write embeddings in {}. Make room there, or set BRICKS_CACHE to another folder.",
                          folder_.string()));
}

Array FeatureCache::of(const Array& frames) const {
  const auto kept = cache_.find(key_of(frames));
  return parse_npy(kept ? *kept : compute_and_keep(frames, {}));
}

void FeatureCache::prepare(const std::vector<Footage>& episodes) {
  episodes_ = episodes;
  keys_.clear();
  Progress progress{.step = 0, .budget = 0, .score = {}, .steps_per_second = {}, .unit = "frames"};
  for (const Footage& episode : episodes) progress.budget += episode.rows;
  ProgressBar bar;
  int64_t done = 0, computed = 0;
  std::optional<Stopwatch> computing;
  for (const Footage& episode : episodes) {
    const Array frames = episode.frames();
    keys_.push_back(key_of(frames));
    if (!cache_.find(keys_.back())) {
      if (!computing) {
        bar.print(fmt::format("Embedding the episodes; the results are kept in {}", folder_.string()));
        computing.emplace();
      }
      compute_and_keep(frames, [&](int64_t rows) {
        progress.step = done + rows;
        progress.steps_per_second = static_cast<double>(computed + rows) / computing->seconds();
        bar.show(progress);
      });
      computed += episode.rows;
    }
    progress.step = done += episode.rows;
    if (done > 0) bar.show(progress);
  }
}

Array FeatureCache::of_episode(size_t index) const {
  const auto kept = cache_.find(keys_.at(index));
  return kept ? parse_npy(*kept) : of(episodes_[index].frames());
}

}  // namespace bricks
