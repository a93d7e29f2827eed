#pragma once

#include <span>

#include "connectors/balancer/planner/problem.h"

// A replica on a failed disk starts on a node that stands for that disk. The node is down and
// removed, so the replica is replaced as a dead broker's is, and is no load of its broker.
namespace weir::balancer::planning {

// Adds such a node for each broker that has lost a replica.
void add_failed_disks(Problem& problem, const Snapshot& snapshot);

// Moves the part's lost replicas, in the layout at the start, from their brokers to those nodes.
void seat_on_failed_disks(Problem& problem, const Partition& partition, const PartInfo& part);

// Gives each part that has lost a replica its takers, still without their rack limits.
void bar_former_holders(Problem& problem, const Snapshot& snapshot);

[[nodiscard]] bool holds_failed_disk(const Problem& problem, std::span<const Node> nodes);

}  // namespace weir::balancer::planning
