#pragma once

#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer {

// Joins two brokers' normalized views of a cluster, of which either may be stale. A replica is in
// sync only if both say so. A broker that is up in just one is up, but has no log directories, as
// if it had not answered. Topics and partitions that one lacks come from the other. A partition
// whose list or leader they disagree on has no leader.
[[nodiscard]] Snapshot worse_of(Snapshot one, const Snapshot& other);

}  // namespace weir::balancer
