#pragma once

#include <span>

namespace weir::balancer {

struct TimedValue {
  double time = 0;
  double value = 0;
};

// How fast a level rises for each unit of time, or 0 if it does not. A saw-tooth rises only as
// fast as both its peaks and its troughs do, and a single step or spike is no rise. Where the
// latest values have left the course of the earlier ones upwards, it is their own rate. The times
// must rise.
[[nodiscard]] double rate_of_rise(std::span<const TimedValue> points);

}  // namespace weir::balancer
