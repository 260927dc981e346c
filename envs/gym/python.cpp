#include "envs/gym/python.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "tensor/io/files.h"

namespace bricks {
namespace {

using namespace std::chrono_literals;

constexpr int kChildDescriptors = 6;
constexpr int kPollMilliseconds = 100;
constexpr auto kTimeToEnd = 2s;

int checked(int result) {
  if (result < 0) throw Error(fmt::format("Cannot start Python: {}.", std::generic_category().message(errno)));
  return result;
}

std::string path_of(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

pid_t spawn(std::vector<std::string> words, const std::array<int, kChildDescriptors>& descriptors) {
  std::vector<char*> pointers(words.size() + 1);
  for (size_t index = 0; index < words.size(); ++index) pointers[index] = words[index].data();
  posix_spawn_file_actions_t moves;
  posix_spawn_file_actions_init(&moves);
  for (int number = 0; number < kChildDescriptors; ++number) {
    posix_spawn_file_actions_adddup2(&moves, descriptors[number], number);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
  pid_t id = 0;
  const int problem = posix_spawnp(&id, pointers[0], &moves, &attributes, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&moves);
  posix_spawnattr_destroy(&attributes);
  if (problem == 0) return id;
  throw InputError(fmt::format("Cannot run {:?}: {}. Set BRICKS_PYTHON to a Python interpreter that has Gymnasium.",
                               words[0], std::generic_category().message(problem)));
}

}  // namespace

PythonProcess::Descriptor::~Descriptor() {
  if (number >= 0) close(number);
}

void PythonProcess::Descriptor::adopt(int opened) {
  number = fcntl(checked(opened), F_DUPFD_CLOEXEC, kChildDescriptors);
  close(opened);
  checked(number);
}

PythonProcess::PythonProcess(std::string name, std::string_view script, const std::vector<std::string>& arguments,
                             double timeout)
    : name_(std::move(name)), timeout_(timeout) {
  Descriptor source, far_channel, far_lifeline;
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()));
  channel_.adopt(ends[0]);
  far_channel.adopt(ends[1]);
  checked(pipe2(ends.data(), O_CLOEXEC));
  far_lifeline.adopt(ends[0]);
  lifeline_.adopt(ends[1]);
  last_words_.adopt(memfd_create("last words", MFD_CLOEXEC));
  source.adopt(memfd_create("script", MFD_CLOEXEC));
  checked(static_cast<int>(pwrite(source.number, script.data(), script.size(), 0)));

  const char* chosen = std::getenv("BRICKS_PYTHON");
  std::vector<std::string> words = {chosen != nullptr && *chosen != 0 ? chosen : "python3", "-u", "-c",
                                    "exec(compile(open(0, closefd=False).read(), '<bricks>', 'exec'))"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  id_ = spawn(words, {source.number, STDERR_FILENO, STDERR_FILENO, far_channel.number, last_words_.number,
                      far_lifeline.number});

  // The kernel kills the child's group when our end of this pipe closes. PR_SET_PDEATHSIG would do so when the thread
  // that made the child ends, and would miss its children.
  fcntl(far_lifeline.number, F_SETOWN, -id_);
  fcntl(far_lifeline.number, F_SETSIG, SIGKILL);
  fcntl(far_lifeline.number, F_SETFL, O_ASYNC);
}

PythonProcess::~PythonProcess() {
  shutdown(channel_.number, SHUT_RDWR);  // Its cue to tidy up and leave.
  ending_within(kTimeToEnd);
  kill(-id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

void PythonProcess::write(std::span<const std::byte> bytes) {
  transfer(bytes, POLLOUT,
           [&](auto rest) { return send(channel_.number, rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL); });
}

void PythonProcess::read(std::span<std::byte> bytes) {
  transfer(bytes, POLLIN, [&](auto rest) { return recv(channel_.number, rest.data(), rest.size(), MSG_DONTWAIT); });
}

template <class Byte, class Move>
void PythonProcess::transfer(std::span<Byte> bytes, short event, Move move) {
  // Waits are counted, and no clock read, so that a job that was suspended for a while does not find its child late.
  for (double waited = 0; !bytes.empty();) {
    const ssize_t moved = move(bytes);
    if (moved > 0) {
      bytes = bytes.subspan(moved);
      continue;
    }
    const bool is_closed = moved == 0 || errno != EAGAIN;
    pollfd ready{channel_.number, event, 0};
    if (!is_closed && poll(&ready, 1, kPollMilliseconds) != 0) continue;
    // A process that it forked may hold the socket open after its death.
    const std::string ending = ending_within(is_closed ? kTimeToEnd : 0s);
    if (is_closed || !ending.empty()) fail(ending.empty() ? "closed its connection" : ending);
    waited += kPollMilliseconds / 1e3;
    if (waited < timeout_) continue;
    kill(id_, SIGUSR2);
    ending_within(kTimeToEnd);
    fail(fmt::format("gave no answer in {} s; if it is only slow, raise --gym.timeout", timeout_));
  }
}

std::string PythonProcess::ending_within(std::chrono::milliseconds patience) const {
  for (const auto deadline = Clock::now() + patience;; std::this_thread::sleep_for(2ms)) {
    siginfo_t news{};
    waitid(P_PID, id_, &news, WEXITED | WNOHANG | WNOWAIT);  // Left unreaped, so that its id stays its own.
    if (news.si_pid != 0) {
      return news.si_code == CLD_EXITED
                 ? fmt::format("exited with status {}", news.si_status)
                 : fmt::format("died of signal {} ({})", news.si_status, strsignal(news.si_status));
    }
    if (Clock::now() >= deadline) return "";
  }
}

void PythonProcess::fail(const std::string& what) const {
  std::string words = read_file(path_of(last_words_.number));
  words.erase(words.find_last_not_of('\n') + 1);
  throw Error(fmt::format("The Python process of {} {}.{}{}", name_, what, words.empty() ? "" : "\n", words));
}

}  // namespace bricks
