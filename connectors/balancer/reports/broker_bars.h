#pragma once

#include "connectors/balancer/model/plan.h"
#include "connectors/balancer/reports/text_table.h"

namespace weir::balancer {

// A bar for each broker before and after the plan; of many brokers, for those that stand out.
void add_broker_bars(Page& page, const Plan& plan);

}  // namespace weir::balancer
