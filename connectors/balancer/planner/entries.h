#pragma once

#include <string>
#include <vector>

#include "connectors/balancer/model/plan.h"
#include "connectors/balancer/planner/schedule.h"

// From the planner's indexes back to the snapshot's names.
namespace weir::balancer::planning {

[[nodiscard]] const Partition& partition_of(const Snapshot& snapshot, const Problem& problem,
                                            PartitionIndex partition);

// "orders-3".
[[nodiscard]] std::string name_of(const Snapshot& snapshot, const Problem& problem,
                                  PartitionIndex partition);

// "orders-3, orders-4, orders-5 and 9 more".
[[nodiscard]] std::string names_of(const Snapshot& snapshot, const Problem& problem,
                                   const std::vector<PartitionIndex>& partitions);

[[nodiscard]] std::vector<PlanEntry> entries_of(const Snapshot& snapshot, const Problem& problem,
                                                const Schedule& schedule);

}  // namespace weir::balancer::planning
