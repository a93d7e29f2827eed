#pragma once

#include "connectors/balancer/capacity/capacity.h"

namespace weir::balancer::capacity {

// Adds when each live broker's disks will be full, or a note on why that is unknown.
void add_forecasts(const Snapshot& snapshot, const DiskHistory* history, Capacity& report);

}  // namespace weir::balancer::capacity
