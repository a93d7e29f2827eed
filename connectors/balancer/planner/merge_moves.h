#pragma once

#include "connectors/balancer/planner/search_state.h"

namespace weir::balancer::planning {

// Replaces two moves by one: a replica that has moved goes on to where another of about its size
// went, and that other one is taken back. Also puts small replicas in the place of large ones.
// Every broker stays in the bands that the score weighs.
void merge_moves(SearchState& state);

}  // namespace weir::balancer::planning
