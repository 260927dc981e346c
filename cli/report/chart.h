#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "rl/progress.h"

namespace bricks {

// A curve through the points (x[i], y[i]), with x ascending. Points that are not finite are left out.
struct Curve {
  std::string label;
  std::vector<double> x, y;
  std::vector<double> low = {}, high = {};  // An interval around each y, drawn as a band; or both empty.
};

enum class Marks : uint8_t {
  lines,
  bars,  // From zero, at whole-number x; those of different curves stand side by side.
  dots,  // Not joined, so x may come in any order.
};

struct Chart {
  std::string title;
  std::vector<Curve> curves;
  std::string x_label = "steps";
  std::string caption = {};
  Marks marks = Marks::lines;
};

// A <figure> with an inline SVG. A long line is drawn as the means of runs of neighbouring points.
std::string chart_html(const Chart& chart);

// About five round numbers, evenly spaced, from at most `low` to at least `high`.
std::vector<double> axis_ticks(double low, double high);

}  // namespace bricks
