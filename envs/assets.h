#pragma once

#include "envs/render/scene.h"
#include "envs/task.h"

namespace bricks {

// Run folders hold these, so the formula must stay as it is.
int64_t hash_of(std::string_view bytes);

// A compiled model and what the renderer makes of it: large, slow to make and never changed.
struct Assets {
  Assets(const std::string& file, const std::function<void(mjSpec&)>& edit);

  std::shared_ptr<const mjModel> model;
  render::Resources resources;
  // Of a user's model: a hash of all that was compiled, so it covers includes and meshes but not comments or layout.
  std::optional<int64_t> identity;
};

// Those of a task's name, which live as long as something uses them.
std::shared_ptr<const Assets> shared_assets(const Task& task);

}  // namespace bricks
