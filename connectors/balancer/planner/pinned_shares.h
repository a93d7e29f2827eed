#pragma once

#include "connectors/balancer/planner/problem.h"

namespace weir::balancer::planning {

// Makes the brokers' fair shares ones that the pins allow, for the problem's goals.
//
// Each share is that of the most even spread of the load, were partitions divisible. That is the
// usual share unless pins rule it out. Where pinned topics are most of some brokers' load, those
// hold another mix of partitions than the rest, and could not be level with them in every goal. So
// only the first goal, and the first about leaders, compares the two sets with each other.
//
// Nothing here depends on where replicas are, so a plan's result has the same shares.
void fit_shares_to_pins(Problem& problem);

}  // namespace weir::balancer::planning
