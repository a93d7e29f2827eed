#pragma once

#include <memory>

#include "tests/connectors/kafka/simulation/model/simulated_network.h"
#include "weir/persisted_map.h"

namespace weir::kafka::simulation {

// One process's view of the map topic, whose true content is `content`. A write may have an unknown
// outcome and take effect later, and word of a change may come late.
[[nodiscard]] std::shared_ptr<PersistedMap> open_map_topic(std::shared_ptr<Process> process,
                                                           PersistedMap& content,
                                                           const NetworkConditions& conditions);

}  // namespace weir::kafka::simulation
