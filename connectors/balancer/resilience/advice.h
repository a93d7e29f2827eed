#pragma once

#include <string>
#include <vector>

#include "connectors/balancer/resilience/resilience.h"

// The sentences under a resilience table.
namespace weir::balancer {

[[nodiscard]] std::vector<std::string> advise(const Design& design, const SiteCounts& voters,
                                              const std::vector<Scenario>& scenarios);
[[nodiscard]] std::vector<std::string> advise(const Snapshot& cluster, const SiteCounts& brokers,
                                              const SiteCounts& voters,
                                              const std::vector<Pin>& pins,
                                              const std::vector<Scenario>& scenarios);

}  // namespace weir::balancer
