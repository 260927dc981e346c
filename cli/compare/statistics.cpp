#include "cli/compare/statistics.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

namespace bricks {
namespace {

// P(|T| < t) with angle = atan(t / sqrt(degrees)). For whole degrees of freedom it is a finite series in cos(angle).
double student_mass_within(double angle, int degrees) {
  const bool is_odd = degrees % 2 == 1;
  const double cosine = std::cos(angle);
  double sum = 0, term = is_odd ? cosine : 1;
  for (int power = degrees % 2; power <= degrees - 2; power += 2) {
    sum += term;
    term *= cosine * cosine * (power + 1) / (power + 2);
  }
  return is_odd ? (angle + std::sin(angle) * sum) * 2 / std::numbers::pi : std::sin(angle) * sum;
}

Estimate estimate_over(const std::vector<Series>& runs, std::optional<double> (Series::*measure)(double) const,
                       double step) {
  std::vector<double> samples;
  for (const Series& run : runs) {
    if (const std::optional<double> sample = (run.*measure)(step)) samples.push_back(*sample);
  }
  return estimate(samples);
}

}  // namespace

Series::Series(const std::vector<double>& steps, const std::vector<double>& values) {
  std::vector<std::pair<double, double>> points;
  for (size_t index = 0; index < steps.size(); ++index) {
    if (std::isfinite(values.at(index))) points.emplace_back(steps[index], values[index]);
  }
  std::ranges::sort(points);
  for (size_t first = 0, last = 0; first < points.size(); first = last) {
    double total = 0;
    for (; last < points.size() && points[last].first == points[first].first; ++last) total += points[last].second;
    steps_.push_back(points[first].first);
    values_.push_back(total / static_cast<double>(last - first));
  }
}

std::optional<double> Series::value_at(double step) const {
  if (steps_.empty() || step < steps_.front() || step > steps_.back()) return std::nullopt;
  const size_t next = std::ranges::lower_bound(steps_, step) - steps_.begin();
  if (steps_[next] == step) return values_[next];
  return std::lerp(values_[next - 1], values_[next], (step - steps_[next - 1]) / (steps_[next] - steps_[next - 1]));
}

std::optional<double> Series::area_until(double step) const {
  const std::optional<double> last = value_at(step);
  if (!last || step == 0) return last;
  double area = 0, from = 0, height = values_.front();
  for (size_t index = 0; steps_[index] < step; ++index) {
    area += (steps_[index] - from) * (height + values_[index]) / 2;
    from = steps_[index];
    height = values_[index];
  }
  return (area + (step - from) * (height + *last) / 2) / step;
}

double student_t_95(int degrees_of_freedom) {
  double low = 0, high = std::numbers::pi / 2;
  for (int halving = 0; halving < 50; ++halving) {
    const double middle = (low + high) / 2;
    (student_mass_within(middle, degrees_of_freedom) < 0.95 ? low : high) = middle;
  }
  return std::sqrt(degrees_of_freedom) * std::tan(low);
}

Estimate estimate(const std::vector<double>& samples) {
  const int count = static_cast<int>(samples.size());
  const double mean = count == 0 ? NAN : std::reduce(samples.begin(), samples.end()) / count;
  if (count < 2) return {count, mean, NAN};
  double squares = 0;
  for (const double sample : samples) squares += (sample - mean) * (sample - mean);
  return {count, mean, student_t_95(count - 1) * std::sqrt(squares / (count - 1) / count)};
}

Estimate mean_value(const std::vector<Series>& runs, double step) {
  return estimate_over(runs, &Series::value_at, step);
}

Estimate mean_area(const std::vector<Series>& runs, double step) {
  return estimate_over(runs, &Series::area_until, step);
}

std::vector<double> all_steps(const std::vector<Series>& runs) {
  std::vector<double> steps;
  for (const Series& run : runs)
    std::ranges::set_union(std::exchange(steps, {}), run.steps(), std::back_inserter(steps));
  return steps;
}

}  // namespace bricks
