#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "connectors/balancer/model/snapshot.h"
#include "connectors/kafka/admin/admin.h"

namespace weir::balancer {

struct LiveSnapshot {
  Snapshot snapshot;                  // Normalized, without rates.
  std::vector<std::string> warnings;  // Such as a broker that did not answer.
};

// Asks a cluster for its placement, running reassignments, min ISR and log directories.
[[nodiscard]] LiveSnapshot take_live_snapshot(kafka::Admin& admin, std::int64_t now_ms);

}  // namespace weir::balancer
