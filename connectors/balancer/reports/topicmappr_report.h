#pragma once

#include <span>
#include <string>

#include "connectors/balancer/topicmappr/offload.h"

namespace weir::balancer::topicmappr {

// topicmappr's console output, up to the list of files.
[[nodiscard]] std::string report(const Offload& offload, const Options& options, bool verbose);

// A partition map as topicmappr writes it: a kafka-reassign-partitions file on one line.
[[nodiscard]] std::string partition_map(std::span<const PlanEntry> entries);

}  // namespace weir::balancer::topicmappr
