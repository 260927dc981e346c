#pragma once

#include <fmt/format.h>
#include <mujoco/mujoco.h>

#include <string>
#include <vector>

#include "tensor/error.h"

namespace bricks {

// The id of a sensor or camera that the user named. Throws InputError, listing those that there are, if there is none.
inline int expect_named(const mjModel& model, mjtObj type, const std::string& name, const std::string& remedy) {
  if (const int id = mj_name2id(&model, type, name.c_str()); id >= 0) return id;
  std::vector<std::string> names;
  for (int id = 0; id < (type == mjOBJ_SENSOR ? model.nsensor : model.ncam); ++id) {
    if (const char* other = mj_id2name(&model, type, id)) names.push_back(fmt::format("{:?}", std::string(other)));
  }
  throw InputError(fmt::format("The model has no {} named {:?} (it has {}); give {}.", mju_type2Str(type), name,
                               names.empty() ? "none with a name" : fmt::to_string(fmt::join(names, ", ")), remedy));
}

}  // namespace bricks
