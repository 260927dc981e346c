#include "tensor/io/machine.h"

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <vector>

namespace bricks {
namespace {

namespace fs = std::filesystem;

// The number after `key` in a file of the kernel's, or at its start if the key is empty. "max" and -1 are no numbers.
std::optional<size_t> number_in(const fs::path& path, const std::string& key = "") {
  std::ifstream file(path);
  for (std::string word; !key.empty() && file >> word && word != key;) continue;
  int64_t number = 0;
  return file >> number && number >= 0 ? std::optional<size_t>(number) : std::nullopt;
}

// The folders of the process's group and of all groups above it. Version 2 has one tree, whose controller is "".
// A container may see its own group at the top of the tree, and then the deeper folders do not exist.
std::vector<fs::path> groups(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream file(root / "proc/self/cgroup");  // Lines such as "4:cpu,cpuacct:/slurm/job_7".
  for (std::string id, names, group; getline(file, id, ':') && getline(file, names, ':') && getline(file, group);) {
    if (("," + names + ",").find("," + controller + ",") == std::string::npos) continue;
    folders.push_back(root / "sys/fs/cgroup" / controller);
    for (const fs::path& part : fs::path(group).relative_path()) folders.push_back(folders.back() / part);
  }
  return folders;
}

}  // namespace

size_t available_memory(const fs::path& root) {
  size_t bytes = number_in(root / "proc/meminfo", "MemAvailable:").value_or(SIZE_MAX / 1024) * 1024;
  const auto respect = [&](std::optional<size_t> limit, size_t used) {
    if (limit) bytes = std::min(bytes, *limit - std::min(*limit, used));
  };
  // Cached files count towards a group's limit too, but the kernel drops them when it needs the room.
  const auto held = [](const fs::path& group, const std::string& own, const std::string& shared) {
    return number_in(group / "memory.stat", own).value_or(0) + number_in(group / "memory.stat", shared).value_or(0);
  };
  for (const fs::path& group : groups(root, "")) respect(number_in(group / "memory.max"), held(group, "anon", "shmem"));
  for (const fs::path& group : groups(root, "memory")) {
    respect(number_in(group / "memory.limit_in_bytes"), held(group, "total_rss", "total_shmem"));
  }
  if (rlimit addresses{}; getrlimit(RLIMIT_AS, &addresses) == 0) {  // ulimit -v
    respect(addresses.rlim_cur, number_in(root / "proc/self/status", "VmSize:").value_or(0) * 1024);
  }
  return bytes;
}

int usable_cores(const fs::path& root) {
  cpu_set_t allowed;
  size_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
  const auto respect = [&](std::optional<size_t> quota, std::optional<size_t> period) {
    if (quota && period > 0) cores = std::clamp<size_t>(*quota / *period, 1, cores);
  };
  for (const fs::path& group : groups(root, "")) {
    const std::optional<size_t> quota = number_in(group / "cpu.max");  // "250000 100000"
    respect(quota, number_in(group / "cpu.max", std::to_string(quota.value_or(0))));
  }
  for (const fs::path& group : groups(root, "cpu")) {
    respect(number_in(group / "cpu.cfs_quota_us"), number_in(group / "cpu.cfs_period_us"));
  }
  return static_cast<int>(cores);
}

}  // namespace bricks
