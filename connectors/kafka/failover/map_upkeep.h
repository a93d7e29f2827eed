#pragma once

#include "connectors/kafka/config/cluster.h"
#include "connectors/kafka/exact/map_store.h"

namespace weir::kafka {

// Keeps all maps at a destination from outgrowing what it still has, also those of datastreams that
// are gone. Any task may call it often: it starts a job after each `interval`, and never blocks.
void tend_maps(const std::shared_ptr<MapStore>& maps, const Cluster& destination, Millis interval,
               Instant now);

}  // namespace weir::kafka
