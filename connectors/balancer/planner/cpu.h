#pragma once

#include "connectors/balancer/planner/problem.h"

namespace weir::balancer::planning {

// Gives the partitions their CPU loads, and the brokers their shares and the load that cannot move,
// if the snapshot has costs. Throws InputError if it has none and the goal is asked for.
void add_cpu(Problem& problem, const Snapshot& snapshot);

}  // namespace weir::balancer::planning
