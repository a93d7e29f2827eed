#pragma once

#include "connectors/balancer/planner/search.h"

namespace weir::balancer::planning {

// Once it is known which goals can be met: lowers the cost, and spreads the leaders.
void finish(SearchState& state, const Objective& objective);

// Spreads the leaders of the major topics as far as the objective allows. It copies nothing.
void spread_leaders(SearchState& state, Objective objective);

}  // namespace weir::balancer::planning
