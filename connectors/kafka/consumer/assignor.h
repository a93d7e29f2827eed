#pragma once

#include "connectors/kafka/protocol/group_requests.h"

namespace weir::kafka {

// Deals a group's partitions out as Kafka's `range` assignor does, or else as `roundrobin` does.
// `topics` has each member's subscription, and `counts` each topic's number of partitions.
[[nodiscard]] wire::GroupAssignment assign_partitions(
    std::string_view assignor, const std::map<std::string, std::vector<std::string>>& topics,
    const wire::Subscription& counts);

}  // namespace weir::kafka
