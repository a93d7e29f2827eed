#pragma once

#include "connectors/balancer/planner/problem.h"

// The steps of `make_problem` that concern disks and log directories, in the order of their use.
namespace weir::balancer::planning {

void add_dirs(Problem& problem, const Snapshot& snapshot);

// Records the sizes and directories of the replicas of the partition that was added last.
void add_replica_details(Problem& problem, const Snapshot& snapshot, const Partition& partition);

// Works out each disk's limits, and what it holds besides the known partitions.
void measure_disks(Problem& problem, const Snapshot& snapshot);

}  // namespace weir::balancer::planning
