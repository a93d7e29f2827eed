#pragma once

#include <span>

#include "connectors/balancer/planner/problem.h"

// A replica on a failed disk starts on a placeholder broker for that disk. The placeholder is down
// and removed, so the replica is replaced as a dead broker's is, and is no load of its real broker.
namespace weir::balancer::planning {

// Adds a placeholder for each broker that has lost a replica.
void add_failed_disks(Problem& problem, const Snapshot& snapshot);

// Moves the partition's lost replicas to their placeholders, in the layout at the start.
void assign_to_failed_disks(Problem& problem, const Partition& partition,
                            const PartitionInfo& info);

// Sets the eligible brokers of each partition that has lost a replica, without the rack limits.
void exclude_former_holders(Problem& problem, const Snapshot& snapshot);

[[nodiscard]] bool holds_failed_disk(const Problem& problem, std::span<const BrokerIndex> brokers);

}  // namespace weir::balancer::planning
