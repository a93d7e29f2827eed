#pragma once

#include "connectors/balancer/planner/problem.h"

namespace weir::balancer::planning {

// A lower bound on the bytes that a plan copies, from one on the sizes of the replicas that change
// broker. Tiered storage makes the copies smaller, and a removed directory adds to them.
[[nodiscard]] double bound_on_copies(const Problem& problem, double bound_on_sizes);

}  // namespace weir::balancer::planning
