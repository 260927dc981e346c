#include "envs/assets.h"

#include <map>
#include <mutex>

namespace bricks {
namespace {

int64_t hash_of(const mjModel& model) {
  const mjtSize bytes = mj_sizeModel(&model);
  std::vector<uint64_t> words(bytes / sizeof(uint64_t) + 1);
  mj_saveModel(&model, nullptr, words.data(), static_cast<int>(bytes));
  uint64_t hash = 0;
  for (const uint64_t word : words) hash = RandomStream{hash ^ word}.bits();
  return static_cast<int64_t>(hash);
}

}  // namespace

Assets::Assets(const std::string& file, const std::function<void(mjSpec&)>& edit)
    : model(compile_model(file, edit)), resources(*model) {
  if (!is_embedded(file)) identity = hash_of(*model);
}

std::shared_ptr<const Assets> shared_assets(const Task& task) {
  static std::mutex mutex;
  static std::map<std::string, std::weak_ptr<const Assets>> cache;
  std::lock_guard lock(mutex);
  std::shared_ptr<const Assets> assets = cache[task.name].lock();
  if (!assets) cache[task.name] = assets = std::make_shared<Assets>(task.domain.file, task.domain.edit);
  return assets;
}

}  // namespace bricks
