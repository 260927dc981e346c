// Preloaded, this gives a process a disk with $DISK_ROOM bytes left. The write that fills it is cut short, as a real
// one would be. If $DISK_KILLS is set, the process dies at that very byte instead.
#include <dlfcn.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace {

template <class Function>
Function* original(Function&, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

// How many of these bytes fit. The standard streams lie on another disk.
size_t take_room(int descriptor, size_t bytes) {
  static std::atomic<long> room = std::atol(std::getenv("DISK_ROOM"));
  struct stat file {};
  if (descriptor <= STDERR_FILENO || fstat(descriptor, &file) != 0 || !S_ISREG(file.st_mode)) return bytes;
  return std::clamp<long>(room.fetch_sub(static_cast<long>(bytes)), 0, static_cast<long>(bytes));
}

void run_out() {
  if (std::getenv("DISK_KILLS")) std::raise(SIGKILL);
  errno = ENOSPC;
}

}  // namespace

extern "C" ssize_t write(int descriptor, const void* data, size_t bytes) {
  const size_t fitting = take_room(descriptor, bytes);
  if (fitting > 0 || bytes == 0) return original(write, "write")(descriptor, data, fitting);
  run_out();
  return -1;
}

// A write may always be short, and the caller then comes back for the rest.
extern "C" ssize_t writev(int descriptor, const iovec* pieces, int count) {
  const iovec* first = std::find_if(pieces, pieces + count, [](const iovec& piece) { return piece.iov_len > 0; });
  return first == pieces + count ? 0 : write(descriptor, first->iov_base, first->iov_len);
}

extern "C" size_t fwrite(const void* data, size_t size, size_t count, FILE* file) {
  const size_t fitting = size == 0 ? 0 : take_room(fileno(file), size * count) / size;
  const size_t written = original(fwrite, "fwrite")(data, size, fitting, file);
  if (size > 0 && fitting < count) run_out();
  return written;
}
