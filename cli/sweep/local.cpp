#include "cli/sweep/local.h"

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <sstream>
#include <thread>

#include "rl/progress.h"
#include "rl/run_config.h"
#include "tensor/cuda/cuda.h"
#include "tensor/io/files.h"

namespace bricks {
namespace {

constexpr int kMostMebibytesOnFreeGpu = 1024;  // A desktop takes less, and training takes more.

std::atomic<bool> was_signalled = false;

// Asked in a child process, since the question leaves a context on the first GPU.
bool can_use_gpu() {
  const pid_t child = fork();
  if (child == 0) _exit(cuda_problem() ? 1 : 0);
  int status = 1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

std::vector<std::string> gpus_for(const Plan& plan) {
  bool wants_gpu = false, needs_gpu = false;
  for (size_t job = 0; job < plan.jobs().size(); ++job) {
    if (!plan.is_missing(job)) continue;
    wants_gpu = wants_gpu || plan.wants_gpu(job);
    needs_gpu = needs_gpu || plan.jobs()[job].resolved.at("device") == "cuda";
  }
  if (wants_gpu && can_use_gpu()) return free_gpus(std::getenv("CUDA_VISIBLE_DEVICES"));
  if (needs_gpu) cuda_device();  // Throws, with the reason.
  return {};
}

std::string last_line(const std::filesystem::path& path) {
  const std::string content = "\n" + read_file(path);
  const std::string text = content.substr(0, content.find_last_not_of('\n') + 1);
  return text.substr(text.rfind('\n') + 1);
}

// Room for one job at a time.
struct Slot {
  std::string gpu;
  std::optional<Process> process;
  size_t job = 0;
  Stopwatch since_start;
};

class LocalRunner {
 public:
  LocalRunner(Plan& plan, std::optional<int> at_once) : plan_(plan), was_started_(plan.jobs().size()) {
    const std::vector<std::string> gpus = gpus_for(plan);
    slots_ = std::vector<Slot>(at_once.value_or(std::max<int>(1, static_cast<int>(gpus.size()))));
    for (size_t slot = 0; slot < slots_.size() && !gpus.empty(); ++slot) slots_[slot].gpu = gpus[slot % gpus.size()];
  }

  void run(double seconds) {
    const Stopwatch since_start;
    while (true) {
      if (!is_stopping_ && (was_signalled || since_start.seconds() >= seconds)) stop();
      for (Slot& slot : slots_) collect(slot);
      for (Slot& slot : slots_) fill(slot);
      if (std::ranges::none_of(slots_, [](const Slot& slot) { return slot.process.has_value(); })) return;
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  }

 private:
  void stop() {
    is_stopping_ = true;
    fmt::print(stderr, "Stopping: the running jobs are writing checkpoints\n");
    for (const Slot& slot : slots_) {
      if (slot.process) slot.process->stop();
    }
  }

  void fill(Slot& slot) {
    for (size_t job = 0; job < was_started_.size() && !slot.process && !is_stopping_ && !was_signalled; ++job) {
      if (was_started_[job] || !plan_.is_missing(job)) continue;
      const std::vector<size_t> awaited = plan_.awaited(job);
      if (awaited.empty()) start(job, slot);
      const auto is_lost = [&](size_t earlier) {
        return plan_.states[earlier] == JobState::failed || plan_.states[earlier] == JobState::blocked;
      };
      if (std::ranges::any_of(awaited, is_lost)) plan_.states[job] = JobState::blocked;
    }
  }

  void start(size_t job, Slot& slot) {
    const bool is_fresh = plan_.states[job] == JobState::fresh;
    Words words = is_fresh ? plan_.start_command(job) : plan_.resume_command(job);
    if (slots_.size() > 1 && plan_.jobs()[job].resolved.at("threads") == "0") {
      words.push_back(fmt::format("--threads={}", std::max<size_t>(1, cores_ / slots_.size())));
    }
    if (!slot.gpu.empty()) words.insert(words.begin(), {"env", "CUDA_VISIBLE_DEVICES=" + slot.gpu});
    std::filesystem::create_directories(plan_.run_folder(job).path);
    slot.process.emplace(words, plan_.log(job));
    slot.job = job;
    slot.since_start.restart();
    was_started_[job] = true;
    fmt::print(stderr, "{:<8} {}{}\n", is_fresh ? "started" : "resumed", plan_.jobs()[job].name,
               slot.gpu.empty() ? "" : " on GPU " + slot.gpu);
  }

  void collect(Slot& slot) {
    const std::optional<int> status = slot.process ? slot.process->poll() : std::nullopt;
    if (!status) return;
    slot.process.reset();
    // A job that is still starting up dies of the signal, and has nothing to save.
    const bool was_interrupted = *status == 128 + SIGTERM || *status == 128 + SIGINT;
    const bool has_failed = *status != 0 && !(was_interrupted && (is_stopping_ || was_signalled));
    const JobState state = plan_.states[slot.job] = has_failed ? JobState::failed : plan_.read_state(slot.job);
    fmt::print(stderr, "{:<8} {} after {}\n", has_failed || state == JobState::done ? to_string(state) : "stopped",
               plan_.jobs()[slot.job].name, duration_text(slot.since_start.seconds()));
    if (has_failed) fmt::print(stderr, "         status {}: {}\n", *status, last_line(plan_.log(slot.job)));
  }

  Plan& plan_;
  std::vector<bool> was_started_;
  std::vector<Slot> slots_;
  size_t cores_ = RunConfig().environment_threads() + 1;
  bool is_stopping_ = false;
};

}  // namespace

std::vector<std::string> free_gpus(const char* visible) {
  std::vector<std::string> gpus;
  if (visible != nullptr) {
    std::istringstream list(visible);
    for (std::string gpu; std::getline(list, gpu, ',');) gpus.push_back(gpu);
    return gpus;
  }
  // By UUID, because nvidia-smi and CUDA may number the cards differently.
  for (const std::string& line :
       output_lines({"nvidia-smi", "--query-gpu=uuid,memory.used", "--format=csv,noheader,nounits"})) {
    const size_t comma = line.find(',');
    if (comma != std::string::npos && std::strtol(&line[comma + 1], nullptr, 10) < kMostMebibytesOnFreeGpu) {
      gpus.push_back(line.substr(0, comma));
    }
  }
  if (gpus.empty()) {
    throw InputError("Every GPU is in use. Wait, list some to share in CUDA_VISIBLE_DEVICES, or give --device cpu.");
  }
  return gpus;
}

void run_locally(Plan& plan, std::optional<int> at_once, std::optional<double> seconds) {
  LocalRunner runner(plan, at_once);
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { was_signalled = true; });
  runner.run(seconds.value_or(INFINITY));
}

}  // namespace bricks
