#pragma once

#include "connectors/balancer/planner/problem.h"

namespace weir::balancer::planning {

// Gives each arrival a directory. Then moves replicas between the directories of a broker, to
// relieve one above the limit and, if that is a goal, to level them.
void place_in_dirs(const Problem& problem, Layout& layout);

}  // namespace weir::balancer::planning
