#pragma once

#include <filesystem>

// What this process may use of its machine, within the limits of a container or a Slurm job: control groups of either
// version, at every level above the process. `root` is where /proc and /sys lie.
namespace bricks {

size_t available_memory(const std::filesystem::path& root = "/");  // Bytes that could still be filled.
int usable_cores(const std::filesystem::path& root = "/");         // A quota of 2.5 cores counts as 2.

}  // namespace bricks
