#pragma once

#include <filesystem>

#include "envs/environment.h"
#include "wm/spaces.h"

namespace bricks {

// The content of one episode file, which may hold several episodes.
struct Recording {
  // [rows, ...] under the keys of a Row: "image" u8 [rows, H, W, 3], "state", "action", "reward", "discount" and the
  // three flags. Of "image" and "state", one that is not observed is [rows, 0].
  NamedArrays columns;
  // Nothing is wrong with the file, but its writer may have meant something else.
  bool had_first_action = false, had_large_actions = false;
};

// Both take any of the forms that docs/data.md lists. They throw InputError, naming the file, if it is damaged or
// does not suit `spec`.
Recording read_recording(const std::filesystem::path& file, const EnvironmentSpec& spec,
                         Observed observed = Observed::pixels);
// Checks every shape, and unpacks nothing.
int64_t count_rows(const std::filesystem::path& file, const EnvironmentSpec& spec, Observed observed);

}  // namespace bricks
