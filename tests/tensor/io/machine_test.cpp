#include "tensor/io/machine.h"

#include <sched.h>

#include "tensor/io/files.h"
#include "tests/support.h"

namespace bricks {
namespace {

// The kernel's files for a machine with 8,192,000 bytes free.
struct Machine : TemporaryFolder {
  explicit Machine(const std::string& groups) {
    write("proc/meminfo", "MemTotal: 9000 kB\nMemFree: 10 kB\nMemAvailable: 8000 kB\n");
    write("proc/self/cgroup", groups);
  }

  void write(const std::filesystem::path& name, const std::string& content) const {
    std::filesystem::create_directories((path() / name).parent_path());
    write_atomically(path() / name, content);
  }
};

int allowed_cores() {
  cpu_set_t allowed;
  REQUIRE(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
  return CPU_COUNT(&allowed);
}

}  // namespace

TEST_SUITE("tensor") {
  TEST_CASE("the tightest control group above the process limits its memory and cores") {
    const Machine machine("0::/slurm/job:7/step\n");
    const std::string job = "sys/fs/cgroup/slurm/job:7/";
    machine.write(job + "step/memory.max", "max\n");
    machine.write(job + "step/cpu.max", "max 100000\n");
    CHECK(available_memory(machine.path()) == 8'192'000);
    CHECK(usable_cores(machine.path()) == allowed_cores());

    machine.write(job + "memory.max", "5000\n");
    machine.write(job + "memory.stat", "anon 1000\nfile 3000\nshmem 200\n");
    machine.write("sys/fs/cgroup/slurm/memory.max", "900000\n");
    CHECK(available_memory(machine.path()) == 3800);
    machine.write(job + "memory.stat", "anon 5001\n");
    CHECK(available_memory(machine.path()) == 0);
    for (const auto& [quota, cores] : std::map<std::string, int>{{"20000", 1}, {"75000", 1}, {"100000", 2}}) {
      machine.write(job + "cpu.max", quota + " 50000\n");
      CHECK(usable_cores(machine.path()) == std::min(cores, allowed_cores()));
    }
  }

  TEST_CASE("control groups of version 1 count, where a container sees its own at the top") {
    const Machine machine("5:cpuset:/other\n4:memory:/docker/ab12\n3:cpu,cpuacct:/docker/ab12\n0::/\n");
    machine.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    machine.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    machine.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    machine.write("sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "100000\n");
    machine.write("sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "100000\n");
    CHECK(available_memory(machine.path()) == 8'192'000);
    CHECK(usable_cores(machine.path()) == allowed_cores());

    machine.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
    machine.write("sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_cache 3000\ntotal_rss 1000\ntotal_shmem 50\n");
    machine.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
    CHECK(available_memory(machine.path()) == 3950);
    CHECK(usable_cores(machine.path()) == 1);
  }
}

}  // namespace bricks
