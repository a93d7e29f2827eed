#pragma once

#include "connectors/balancer/planner/problem.h"

namespace weir::balancer::planning {

// Raises a large topic's limit on leaders to the least that lets its demoted leaders step down with
// no copy. A topic that is on few brokers would otherwise be moved only to keep its limit.
void allow_for_demotions(Problem& problem);

}  // namespace weir::balancer::planning
