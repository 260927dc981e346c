#include "cli/report/chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cli/report/html.h"
#include "tensor/error.h"

namespace bricks {
namespace {

// The drawing and the plot area inside it, in SVG units.
constexpr double kWidth = 420, kHeight = 250;
constexpr double kLeastLeft = 52, kRight = 400, kTop = 10, kBottom = 208;
constexpr double kLetterWidth = 8.5;                    // Of a tick's label.
constexpr size_t kMostPoints = 400;                     // About one for each unit of width.
constexpr size_t kMostMarkers = 30;                     // Sparser curves get a dot on each point.
constexpr double kMostBarTicks = 12, kBarsWidth = 0.8;  // The bars at one x fill this much of a unit.
constexpr size_t kColourCount = 6;                      // page.css defines them.

struct Point {
  double x = 0, y = 0, low = 0, high = 0;
};
using Points = std::vector<Point>;

Points finite_points(const Curve& curve) {
  const size_t count = curve.x.size();
  const bool has_band = !curve.low.empty() || !curve.high.empty();
  if (curve.y.size() != count || (has_band && (curve.low.size() != count || curve.high.size() != count))) {
    throw Error(fmt::format("the columns of the curve '{}' differ in length", curve.label));
  }
  Points points;
  for (size_t index = 0; index < count; ++index) {
    const double x = curve.x[index], y = curve.y[index];
    const bool banded = has_band && std::isfinite(curve.high[index] - curve.low[index]);
    if (std::isfinite(x + y)) points.push_back({x, y, banded ? curve.low[index] : y, banded ? curve.high[index] : y});
  }
  return points;
}

Points thinned(const Points& points) {
  const size_t count = std::min(points.size(), kMostPoints);
  Points means(count);
  for (size_t run = 0; run < count; ++run) {
    const size_t begin = run * points.size() / count, end = (run + 1) * points.size() / count;
    const auto length = static_cast<double>(end - begin);
    for (size_t index = begin; index < end; ++index) {
      for (const auto part : {&Point::x, &Point::y, &Point::low, &Point::high})
        means[run].*part += points[index].*part / length;
    }
  }
  return means;
}

// Maps the span of the ticks, with `margin` on either side, onto positions from `start` to `end`.
struct Axis {
  std::vector<double> ticks;
  double start, end, margin = 0;

  double operator()(double value) const {
    return std::lerp(start, end, (value - ticks.front() + margin) / (ticks.back() - ticks.front() + 2 * margin));
  }
};

// A tick for each group of bars, or else round numbers. A run ends a few steps past its budget, which earns no tick.
std::vector<double> ticks_across(double first, double last, bool has_bars) {
  if (!has_bars && first == last) first = std::min(first, 0.0);
  if (!has_bars || last - first > kMostBarTicks) return axis_ticks(first, last - (last - first) / 200);
  std::vector<double> ticks(static_cast<size_t>(last - first) + 1);
  std::iota(ticks.begin(), ticks.end(), first);
  return ticks;
}

std::string axes_svg(const Axis& across, const Axis& up, const std::string& x_label) {
  std::string svg;
  for (const double tick : up.ticks) {
    svg += fmt::format("<path class='grid' d='M{} {:.1f}H{}'/><text x='{}' y='{:.1f}' text-anchor='end'>{}</text>",
                       across.start, up(tick), kRight, across.start - 7, up(tick) + 4, short_number(tick));
  }
  for (const double tick : across.ticks) {
    svg +=
        fmt::format("<path class='grid' d='M{0:.1f} {1}v5'/><text x='{0:.1f}' y='{2}' text-anchor='middle'>{3}</text>",
                    across(tick), kBottom, kBottom + 19, short_number(tick));
  }
  return svg + fmt::format("<text x='{}' y='{}' text-anchor='middle'>{}</text>", (across.start + kRight) / 2,
                           kHeight - 5, escape_html(x_label));
}

std::string tooltip(const Point& point) {
  return fmt::format("<title>{} at {}</title>", short_number(point.y), short_number(point.x));
}

std::string dots_svg(const Points& points, const Axis& across, const Axis& up) {
  std::string svg;
  for (const Point& point : points) {
    svg += fmt::format("<circle cx='{:.1f}' cy='{:.1f}' r='2.5'>{}</circle>", across(point.x), up(point.y),
                       tooltip(point));
  }
  return svg;
}

// Those of curve number `place` among `count`.
std::string bars_svg(const Points& points, const Axis& across, const Axis& up, size_t place, size_t count) {
  const double width = kBarsWidth / static_cast<double>(count);
  std::string svg;
  for (const Point& point : points) {
    const double left = point.x - kBarsWidth / 2 + width * static_cast<double>(place);
    svg += fmt::format("<rect x='{:.1f}' y='{:.1f}' width='{:.1f}' height='{:.1f}'>{}</rect>", across(left),
                       up(std::max(point.y, 0.0)), across(left + width) - across(left), std::abs(up(point.y) - up(0)),
                       tooltip(point));
  }
  return svg;
}

std::string line_svg(const Points& points, const Axis& across, const Axis& up) {
  std::string line, band;
  const auto vertex = [&](double x, double y) { return fmt::format("{:.1f},{:.1f} ", across(x), up(y)); };
  for (const Point& point : points) {
    line += vertex(point.x, point.y);
    band = vertex(point.x, point.low) + band.append(vertex(point.x, point.high));
  }
  const bool has_band =
      std::any_of(points.begin(), points.end(), [](const Point& point) { return point.low != point.high; });
  return fmt::format("{}<polyline points='{}'/>{}", has_band ? "<polygon points='" + band + "'/>" : "", line,
                     points.size() > kMostMarkers ? "" : dots_svg(points, across, up));
}

std::string plot_html(const Chart& chart) {
  std::vector<Points> curves;
  double first = INFINITY, last = -INFINITY, lowest = INFINITY, highest = -INFINITY;
  for (const Curve& curve : chart.curves) {
    const Points points = finite_points(curve);
    for (const Point& point : curves.emplace_back(chart.marks == Marks::lines ? thinned(points) : points)) {
      first = std::min(first, point.x);
      last = std::max(last, point.x);
      lowest = std::min({lowest, point.y, point.low});
      highest = std::max({highest, point.y, point.high});
    }
  }
  if (first > last) return "<p>No data yet.</p>";

  const bool has_bars = chart.marks == Marks::bars;
  const Axis up{has_bars ? axis_ticks(std::min(lowest, 0.0), std::max(highest, 0.0)) : axis_ticks(lowest, highest),
                kBottom, kTop};
  double left = kLeastLeft;
  for (const double tick : up.ticks)
    left = std::max(left, kLetterWidth * static_cast<double>(short_number(tick).size()));
  const Axis across{ticks_across(first, last, has_bars), left, kRight, has_bars ? 0.5 : 0};
  std::string svg = axes_svg(across, up, chart.x_label), legend;
  for (size_t index = 0; index < curves.size(); ++index) {
    if (curves[index].empty()) continue;
    // Once the colours run out they repeat, dashed.
    const std::string style = fmt::format("colour{}{}", index % kColourCount, index < kColourCount ? "" : " dashed");
    const auto joined_or_not = chart.marks == Marks::lines ? line_svg : dots_svg;
    svg += fmt::format("<g class='{}'>{}</g>", style,
                       has_bars ? bars_svg(curves[index], across, up, index, curves.size())
                                : joined_or_not(curves[index], across, up));
    const std::string& label = chart.curves[index].label;
    if (!label.empty()) legend += fmt::format("<li class='{}'>{}</li>", style, text_element("span", label));
  }
  return fmt::format("<svg viewBox='0 0 {} {}' role='img' aria-label='{}'>{}</svg><ul class='legend'>{}</ul>", kWidth,
                     kHeight, escape_html(chart.title), svg, legend);
}

}  // namespace

std::string chart_html(const Chart& chart) {
  return fmt::format("<figure class='card'>{}{}{}</figure>", text_element("h3", chart.title), plot_html(chart),
                     text_element("figcaption", chart.caption));
}

std::vector<double> axis_ticks(double low, double high) {
  // Labels have four digits, so a narrower span than this would give ticks that all read the same.
  const double magnitude = std::max(std::abs(low), std::abs(high));
  const double least_span = magnitude < 1e-300 ? 1 : magnitude / 100;
  if (const double lack = least_span - (high - low); lack > 0) {
    low -= lack / 2;
    high += lack / 2;
  }
  const double rough = high / 5 - low / 5, power = std::pow(10, std::floor(std::log10(rough)));
  const double ratio = rough / power;
  const double spacing = power * (ratio < 1.5 ? 1 : ratio < 3 ? 2 : ratio < 7 ? 5 : 10);
  constexpr double kRoundingSlack = 1e-9;
  std::vector<double> ticks;
  const int64_t last = std::llround(std::ceil(high / spacing - kRoundingSlack));
  for (int64_t index = std::llround(std::floor(low / spacing + kRoundingSlack)); index <= last; ++index) {
    ticks.push_back(static_cast<double>(index) * spacing);
  }
  return ticks;
}

}  // namespace bricks
