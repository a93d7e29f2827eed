#pragma once

#include "connectors/balancer/planner/workspace.h"

namespace weir::balancer::planning {

// Whether removals, rack repair or a new replication factor call for another list than this.
[[nodiscard]] bool must_change(const Problem& problem, const Layout& layout, Part part);

// Makes those changes as far as the rules allow, largest partition first.
void force_moves(Workspace& space);

// Gives each list that breaks rule 5 another leader.
void force_leaders(Workspace& space);

}  // namespace weir::balancer::planning
