#pragma once

#include "connectors/balancer/planner/search_state.h"

namespace weir::balancer::planning {

// Whether removals, pins, rack repair or a new replication factor call for other brokers.
[[nodiscard]] bool must_change(const Problem& problem, const Layout& layout,
                               PartitionIndex partition);

// Whether a demotion or a pin calls for another of its brokers to lead.
[[nodiscard]] bool must_change_leader(const Problem& problem, const Layout& layout,
                                      PartitionIndex partition);

// Changes the brokers as far as the rules allow, largest partition first.
void force_moves(SearchState& state);

// Gives each such list another leader.
void force_leaders(SearchState& state);

}  // namespace weir::balancer::planning
