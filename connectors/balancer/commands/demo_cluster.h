#pragma once

#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer {

// A made-up shop's cluster, the same each time and normalized: nine brokers in three zones, of
// which the last three were added after most topics were made.
[[nodiscard]] Snapshot demo_cluster();

}  // namespace weir::balancer
