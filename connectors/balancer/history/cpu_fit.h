#pragma once

#include "connectors/balancer/history/cpu_history.h"

namespace weir::balancer {

// Gives a normalized snapshot its CPU costs and each broker's fixed use, or the reason why there
// are none. A goal that `was_on` stays on a little beyond the limits, so that a figure near one
// does not turn it on and off.
void fit_cpu(const CpuHistory& history, Snapshot& snapshot, bool was_on = false);

}  // namespace weir::balancer
