#include "rl/progress.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

namespace bricks {
namespace {

constexpr double kRedrawSeconds = 0.2, kPlainLineSeconds = 20;
constexpr int kTextColumns = 68, kWidestBar = 30;

int terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

std::string short_number(double value) {
  for (const auto& [unit, suffix] : {std::pair{1e9, 'B'}, {1e6, 'M'}, {1e3, 'K'}}) {
    // The lower bound is what rounds up to the unit.
    const double scaled = std::abs(value) / unit;
    if (scaled >= 0.99995 && scaled < 1000)
      return fmt::format("{:.4g}{}", std::copysign(std::max(scaled, 1.), value), suffix);
  }
  return fmt::format("{:.4g}", value);
}

std::string duration_text(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 60) return fmt::format("{}s", whole);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

std::string bytes_text(double bytes) {
  for (const char* unit : {"B", "kB", "MB", "GB"}) {
    if (bytes < 999.5) return fmt::format("{:.3g} {}", bytes, unit);
    bytes /= 1000;
  }
  return fmt::format("{:.1f} TB", bytes);
}

std::string progress_text(const Progress& progress, int bar_width) {
  const int64_t done = std::min(progress.step, progress.budget);
  const double fraction = static_cast<double>(done) / static_cast<double>(progress.budget);
  std::string text;
  if (bar_width > 0) text = fmt::format("[{:<{}}] ", std::string(std::lround(fraction * bar_width), '='), bar_width);
  text += fmt::format("{}% {}/{} {}", static_cast<int>(100 * fraction), short_number(static_cast<double>(done)),
                      short_number(static_cast<double>(progress.budget)), progress.unit);
  if (progress.score) text += fmt::format(", return {:.0f}", *progress.score);
  if (const auto speed = progress.steps_per_second; speed && *speed > 0) {
    text += fmt::format(", {:.{}f} {}/s, {} left", *speed, *speed < 10 ? 1 : 0, progress.unit,
                        duration_text(static_cast<double>(progress.budget - done) / *speed));
  }
  return text;
}

ProgressBar::ProgressBar() : is_terminal_(isatty(STDERR_FILENO) != 0) {}

void ProgressBar::show(const Progress& progress) {
  if (since_shown_.seconds() < (is_terminal_ ? kRedrawSeconds : kPlainLineSeconds)) return;
  since_shown_.restart();
  if (!is_terminal_) return print(progress_text(progress, 0));
  const int columns = terminal_columns();
  const std::string text = progress_text(progress, std::clamp(columns - kTextColumns, 0, kWidestBar));
  fmt::print(stderr, "\r{}\x1b[K", text.substr(0, columns - 1));  // A line that wraps cannot be redrawn.
  is_drawn_ = true;
}

void ProgressBar::print(const std::string& line) {
  clear();
  fmt::print(stderr, "{}\n", line);
}

void ProgressBar::clear() {
  if (is_drawn_) std::fputs("\r\x1b[K", stderr);
  is_drawn_ = false;
}

}  // namespace bricks
