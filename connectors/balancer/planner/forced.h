#pragma once

#include "connectors/balancer/planner/search_state.h"

namespace weir::balancer::planning {

// Whether removals, rack repair or a new replication factor call for another list than this.
[[nodiscard]] bool must_change(const Problem& problem, const Layout& layout,
                               PartitionIndex partition);

// Makes those changes as far as the rules allow, largest partition first.
void force_moves(SearchState& state);

// Gives each list that breaks rule 5 another leader.
void force_leaders(SearchState& state);

}  // namespace weir::balancer::planning
