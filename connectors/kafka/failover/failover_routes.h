#pragma once

#include "weir/registry.h"

namespace weir::kafka {

// Translation, groups, cut-over, failover and failback, under /datastream/NAME/.
void add_failover_routes(Registry& registry);

}  // namespace weir::kafka
