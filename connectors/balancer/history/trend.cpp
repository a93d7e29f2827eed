#include "connectors/balancer/history/trend.h"

#include <algorithm>
#include <vector>

namespace weir::balancer {
namespace {

constexpr std::size_t kLeastPoints = 5;

// A rise of less than this part of the teeth's height may come from where the samples fell.
constexpr double kLeastRise = 0.25;

double slope_between(TimedValue from, TimedValue to) {
  return (to.value - from.value) / (to.time - from.time);
}

// Of the line that is nearest to the points with all of them below it, or with a `side` of -1
// above it. That is the edge of their convex hull at the mean time.
double envelope_slope(std::span<const TimedValue> points, double side) {
  std::vector<TimedValue> hull;
  for (const TimedValue point : points) {
    while (hull.size() > 1 && side * slope_between(hull[hull.size() - 2], hull.back()) <=
                                  side * slope_between(hull.back(), point)) {
      hull.pop_back();
    }
    hull.push_back(point);
  }
  const double middle = (points.front().time + points.back().time) / 2;
  const auto after = std::ranges::upper_bound(hull, middle, {}, &TimedValue::time);
  return slope_between(*(after - 1), *after);
}

// The strip that holds all the points.
struct Course {
  double slope = 0;
  double top = 0;  // At time 0.
  double height = 0;

  explicit Course(std::span<const TimedValue> points)
      : slope(std::max(0.0, std::min(envelope_slope(points, +1), envelope_slope(points, -1)))) {
    const auto level = [&](TimedValue point) { return point.value - slope * point.time; };
    const auto [lowest, highest] = std::ranges::minmax(points, {}, level);
    top = level(highest);
    height = top - level(lowest);
  }

  [[nodiscard]] bool is_left_by(TimedValue point) const {
    return point.value > top + slope * point.time + height;
  }
};

double clear_rise(std::span<const TimedValue> points) {
  const Course course(points);
  const double rise = course.slope * (points.back().time - points.front().time);
  return rise > kLeastRise * course.height ? course.slope : 0;
}

}  // namespace

double rate_of_rise(std::span<const TimedValue> points) {
  if (points.size() < kLeastPoints) return 0;
  double rate = clear_rise(points);
  for (std::size_t latest = points.size() / 2; latest >= kLeastPoints; latest /= 2) {
    if (Course(points.first(points.size() - latest)).is_left_by(points.back()))
      rate = std::max(rate, clear_rise(points.last(latest)));
  }
  return rate;
}

}  // namespace weir::balancer
