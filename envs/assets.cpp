#include "envs/assets.h"

#include <cstring>
#include <map>
#include <mutex>

namespace bricks {

int64_t hash_of(std::string_view bytes) {
  std::vector<uint64_t> words(bytes.size() / sizeof(uint64_t) + 1);
  std::memcpy(words.data(), bytes.data(), bytes.size());
  uint64_t hash = 0;
  for (const uint64_t word : words) hash = RandomStream{hash ^ word}.bits();
  return static_cast<int64_t>(hash);
}

Assets::Assets(const std::string& file, const std::function<void(mjSpec&)>& edit)
    : model(compile_model(file, edit)), resources(*model) {
  if (is_embedded(file)) return;
  std::string bytes(mj_sizeModel(model.get()), 0);
  mj_saveModel(model.get(), nullptr, bytes.data(), static_cast<int>(bytes.size()));
  identity = hash_of(bytes);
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
