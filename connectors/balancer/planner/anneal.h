#pragma once

#include "connectors/balancer/planner/search.h"

// Simulated annealing, for what single steps that always gain cannot reach. Both functions leave
// the best placement seen.
namespace weir::balancer::planning {

// Returns as soon as what is required is in band, or false if that does not happen.
bool anneal_into_band(SearchState& state, const Objective& objective);

// Looks for a placement that costs less.
void anneal_for_cost(SearchState& state, const Objective& objective);

}  // namespace weir::balancer::planning
