#pragma once

#include <sys/types.h>

#include <chrono>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace bricks {

// A Python script in a child process, with a socket to it as its descriptor 3. What it prints goes to our standard
// error. It has its own session, so a terminal's Ctrl-C misses it; and it dies, with any children of its own, when this
// object or this process does.
class PythonProcess {
 public:
  // `name` stands for it in errors. Throws InputError if there is no interpreter.
  PythonProcess(std::string name, std::string_view script, const std::vector<std::string>& arguments, double timeout);
  ~PythonProcess();
  PythonProcess(const PythonProcess&) = delete;
  PythonProcess& operator=(const PythonProcess&) = delete;

  // Both move all the bytes, or throw Error once the child has died or `timeout` seconds have passed. The error quotes
  // what the child wrote to its descriptor 4, where SIGUSR2 should make it write its stack.
  void write(std::span<const std::byte> bytes);
  void read(std::span<std::byte> bytes);

 private:
  using Clock = std::chrono::steady_clock;

  // Closes itself. Its number is above those that the child's descriptors are moved to.
  struct Descriptor {
    Descriptor() = default;
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor();
    void adopt(int opened);

    int number = -1;
  };

  template <class Byte, class Move>
  void transfer(std::span<Byte> bytes, short event, Move move);
  std::string ending_within(std::chrono::milliseconds patience) const;  // How it ended, or "" if it has not.
  [[noreturn]] void fail(const std::string& what) const;

  std::string name_;
  double timeout_;
  Descriptor channel_, last_words_, lifeline_;
  pid_t id_ = 0;
};

}  // namespace bricks
