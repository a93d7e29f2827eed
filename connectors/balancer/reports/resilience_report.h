#pragma once

#include <string>

#include "connectors/balancer/resilience/resilience.h"

namespace weir::balancer {

// A table of the scenarios, then the topics at risk and the notes.
[[nodiscard]] std::string resilience_report(const Resilience& resilience);

// `with_partitions` is for a cluster; a design has none to list.
[[nodiscard]] std::string to_json(const Resilience& resilience, bool with_partitions);

}  // namespace weir::balancer
