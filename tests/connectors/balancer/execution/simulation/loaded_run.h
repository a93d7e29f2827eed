#pragma once

#include <cstdint>
#include <string>

#include "weir/units.h"

namespace weir::balancer::simulation {

struct LoadedRun {
  std::string shape;
  bool all_to_all = false;  // Every broker receives copies, and many send them too.
  double seconds = 0;
  double least_seconds = 0;  // For the busiest link, had it known its room at every moment.
  int fallen_out_of_sync = 0;
  Millis worst_lag{};
};

// A run with `--throttle auto`, on a cluster whose capacities it is not told and whose load changes
// on the way. All comes from the seed. Throws RuleBroken.
[[nodiscard]] LoadedRun run_under_load(std::uint64_t seed, bool trace);

}  // namespace weir::balancer::simulation
