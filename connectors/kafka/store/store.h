#pragma once

#include "connectors/kafka/config/cluster.h"
#include "weir/persisted_map.h"
#include "weir/registry.h"

namespace weir::kafka {

// Registers the store on the state topic, with the hosts' group and their settings.
void add_store(Registry& registry);

// A destination cluster's map topic, which has the state topic's format. It is made if it is
// missing.
[[nodiscard]] std::shared_ptr<PersistedMap> open_map_topic(const Cluster& cluster);

}  // namespace weir::kafka
