#pragma once

#include "tests/connectors/balancer/planner/clusters.h"

namespace weir::balancer::testing {

// Gives the brokers racks in sites: "Aa" puts one in /A/a.
void put_in_sites(Snapshot& snapshot, const std::vector<std::string>& places);

// The case with sites, pins or both. Some of the pins cannot be kept.
[[nodiscard]] Case with_pins_or_sites(Case given, std::uint64_t seed);

}  // namespace weir::balancer::testing
