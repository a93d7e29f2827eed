#pragma once

#include "connectors/balancer/planner/search_state.h"

namespace weir::balancer::planning {

// Replaces two moves by one, and large moves by smaller ones, where every broker stays in the bands
// that the score weighs.
void merge_moves(SearchState& state);

}  // namespace weir::balancer::planning
