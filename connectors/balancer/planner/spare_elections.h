#pragma once

#include "connectors/balancer/planner/search.h"

namespace weir::balancer::planning {

// Gives partitions their first leader back, where others that change anyway can make up for it.
void take_back_elections(SearchState& state, const Objective& objective);

}  // namespace weir::balancer::planning
