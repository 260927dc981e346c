#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "rl/stopwatch.h"

namespace bricks {

// Four significant digits at most, for people: "0.25", "312.4", "70K", "1.5M", "3e-05".
std::string short_number(double value);
std::string duration_text(double seconds);  // "42s", "3m05s", "2h10m"
std::string bytes_text(double bytes);       // "12.3 MB", "3.07 GB"

struct Progress {
  int64_t step = 0, budget = 0;
  std::optional<double> score;             // The mean return of recent episodes.
  std::optional<double> steps_per_second;  // Unknown until training has begun.
  const char* unit = "steps";              // What is counted.
};

// "[=====>      ] 42% 40.3K/96K steps, return 212, 130 steps/s, 7m08s left"; no bar if `bar_width` is 0.
std::string progress_text(const Progress& progress, int bar_width);

// Shows progress on standard error: one line that is redrawn on a terminal, else a plain line now and then.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar() { clear(); }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void show(const Progress& progress);  // Cheap enough to call on every step.
  void print(const std::string& line);  // A line that stays, above the bar.

 private:
  void clear();

  bool is_terminal_;
  bool is_drawn_ = false;
  Stopwatch since_shown_;
};

}  // namespace bricks
