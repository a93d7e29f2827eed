#pragma once

#include <vector>

#include "connectors/balancer/planner/problem.h"

namespace weir::balancer::planning {

// Throws InputError where the options do not fit the cluster. `selected` is by topic.
void check_request(const Snapshot& snapshot, const PlanOptions& options,
                   const std::vector<bool>& selected);

// The goals that were asked for, or else the defaults, less those that the data cannot serve.
[[nodiscard]] std::vector<Goal> usable_goals(const Snapshot& snapshot, const Problem& problem);

}  // namespace weir::balancer::planning
