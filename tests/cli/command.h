#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <nlohmann/json.hpp>
#include <sstream>
#include <thread>

#include "tensor/io/files.h"
#include "tests/support.h"

namespace bricks {

struct Outcome {
  int status;  // 128 + the signal, if one ended it.
  std::string out, err;
  double peak_bytes = 0;  // Resident.

  nlohmann::json json() const {
    REQUIRE_MESSAGE(status == 0, err);
    return nlohmann::json::parse(out);
  }
};

// The `bricks` program that was built beside the tests, running in `folder`. `line` is split at spaces.
class Command {
 public:
  Command(const TemporaryFolder& folder, const std::string& line) {
    std::vector<std::string> words{std::filesystem::read_symlink("/proc/self/exe").replace_filename("bricks")};
    std::istringstream stream(line);
    for (std::string word; stream >> word;) words.push_back(word);
    std::vector<char*> pointers(words.size() + 1);
    for (size_t index = 0; index < words.size(); ++index) pointers[index] = words[index].data();

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, (streams_ / "out").c_str(), O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, (streams_ / "err").c_str(), O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_addchdir_np(&actions, folder.path().c_str());
    const int problem = posix_spawn(&process_, pointers[0], &actions, nullptr, pointers.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (problem != 0) throw Error("cannot start " + words[0] + "; build it first");
  }
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  ~Command() {
    if (process_ != 0) end_with(SIGKILL);
  }

  pid_t process() const { return process_; }

  bool has_ended() const {
    siginfo_t ended{};
    waitid(P_PID, process_, &ended, WEXITED | WNOHANG | WNOWAIT);
    return ended.si_pid != 0;
  }

  Outcome wait() {
    int status = 0;
    rusage usage{};
    wait4(std::exchange(process_, 0), &status, 0, &usage);
    return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_file(streams_ / "out"),
            read_file(streams_ / "err"), 1024.0 * static_cast<double>(usage.ru_maxrss)};
  }

  Outcome end_with(int signal) {
    kill(process_, signal);
    return wait();
  }

  // Returns early if the command ends first.
  void wait_for(const std::filesystem::path& file) const {
    while (!std::filesystem::exists(file) && !has_ended()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

 private:
  TemporaryFolder streams_;
  pid_t process_ = 0;
};

inline Outcome run_command(const TemporaryFolder& folder, const std::string& line) {
  return Command(folder, line).wait();
}

// Status 2, and one line that holds `expected`.
inline void check_refusal(const TemporaryFolder& folder, const std::string& line, const std::string& expected) {
  const Outcome outcome = run_command(folder, line);
  INFO(line, " gave ", outcome.err);
  CHECK(outcome.status == 2);
  CHECK(outcome.err.find(expected) != std::string::npos);
  CHECK(std::ranges::count(outcome.err, '\n') == 1);
  CHECK(outcome.out.empty());
}

// Two environments with episodes of 50 agent steps, on the cheapest physics.
inline const std::string kQuickTraining =
    "train --preset smoke --device cpu --task cartpole_balance --action_repeat 20 --train-ratio 4 --eval.every 2000 ";

}  // namespace bricks
