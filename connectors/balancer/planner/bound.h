#pragma once

#include "connectors/balancer/planner/problem.h"

namespace weir::balancer::planning {

// Bytes that every plan must move if it obeys the rules and ends in band. docs/planner.md has the
// argument.
[[nodiscard]] double bytes_lower_bound(const Problem& problem);

}  // namespace weir::balancer::planning
