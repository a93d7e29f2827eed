#pragma once

#include <map>
#include <vector>

#include "connectors/kafka/admin/admin.h"

namespace weir::kafka {

// Each partition's first offset at or after the time; with no time, or no record that recent, its
// last stable offset. A partition is left out if its leader does not answer within `patience`.
[[nodiscard]] std::map<TopicPartition, std::int64_t> offsets_since(
    const Cluster& cluster, const Metadata& metadata, const std::vector<TopicPartition>& partitions,
    std::optional<std::int64_t> epoch_ms, Millis patience);

}  // namespace weir::kafka
