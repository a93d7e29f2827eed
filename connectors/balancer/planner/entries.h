#pragma once

#include <string>
#include <vector>

#include "connectors/balancer/model/plan.h"
#include "connectors/balancer/planner/schedule.h"

// The way back from positions to names.
namespace weir::balancer::planning {

[[nodiscard]] const Partition& partition_of(const Snapshot& snapshot, const Problem& problem,
                                            Part part);

// "orders-3".
[[nodiscard]] std::string name_of(const Snapshot& snapshot, const Problem& problem, Part part);

// "orders-3, orders-4, orders-5 and 9 more".
[[nodiscard]] std::string names_of(const Snapshot& snapshot, const Problem& problem,
                                   const std::vector<Part>& parts);

[[nodiscard]] std::vector<PlanEntry> entries_of(const Snapshot& snapshot, const Problem& problem,
                                                const Schedule& schedule);

}  // namespace weir::balancer::planning
