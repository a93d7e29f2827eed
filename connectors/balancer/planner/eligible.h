#pragma once

#include "connectors/balancer/planner/problem.h"

namespace weir::balancer::planning {

// Narrows each partition's eligible brokers to those that its pins allow, and works out the best
// spread for all. The partitions and their failed disks must have been added.
void set_eligible_brokers(Problem& problem, const Snapshot& snapshot);

}  // namespace weir::balancer::planning
