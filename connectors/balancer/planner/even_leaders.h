#pragma once

#include "connectors/balancer/planner/search_state.h"

namespace weir::balancer::planning {

// Changes the leaders of large topics until each is as even as its replicas allow: those of the
// major topics, and of any other that is more piled than it was. Brokers may leave their bands.
void even_out_leaders(SearchState& state);

}  // namespace weir::balancer::planning
