#pragma once

#include <utility>

namespace bricks {

// Steps that this thread compiles during its lifetime multiply in f32, even on a device that would use bf16.
class Float32Scope {
 public:
  Float32Scope() : outer_(std::exchange(is_active_, true)) {}
  ~Float32Scope() { is_active_ = outer_; }
  Float32Scope(const Float32Scope&) = delete;
  Float32Scope& operator=(const Float32Scope&) = delete;

  static bool is_active() { return is_active_; }

 private:
  static inline thread_local bool is_active_ = false;
  bool outer_;
};

}  // namespace bricks
