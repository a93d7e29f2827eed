#pragma once

#include <vector>

#include "connectors/balancer/planner/problem.h"

namespace weir::balancer::planning {

struct TotalRange {
  Loads least{};
  Loads most{};
};

// For each pool, limits on its total of each of `kDataMeasures` after any plan that obeys the
// rules and makes all forced changes. Replicas may cross racks, and a copy may be larger than the
// replica that it replaces, so the totals are not known in advance.
[[nodiscard]] ByPool<TotalRange> final_totals(const Problem& problem);

}  // namespace weir::balancer::planning
