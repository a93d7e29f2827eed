#pragma once

#include <vector>

#include "connectors/balancer/planner/problem.h"

namespace weir::balancer::planning {

// Numbers the brokers so that those of one group get the same number, as do groups that overlap.
// A broker that is in no group has a number to itself.
[[nodiscard]] ByBroker<std::int32_t> connected(const Problem& problem,
                                               const std::vector<std::vector<BrokerIndex>>& groups);

// Divides the members into pools: where pins let no load pass between them, and then by rack or by
// site where nearly all bytes have a replica in each.
void add_pools(Problem& problem);

}  // namespace weir::balancer::planning
