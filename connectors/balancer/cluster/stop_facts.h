#pragma once

#include <cstdint>

#include "connectors/balancer/restart/ok_to_stop.h"
#include "connectors/kafka/admin/admin.h"

namespace weir::balancer {

[[nodiscard]] Controllers to_controllers(const kafka::Quorum& quorum);

// Asks a cluster for all that a StopJudge needs. One broker's metadata may be stale, so a replica
// is in sync only if two brokers say so. A missing ACL leaves a fact unknown; this throws only if
// the cluster cannot be reached. It costs about as much as a snapshot.
[[nodiscard]] StopFacts ask_stop_facts(kafka::Admin& admin, std::int64_t now_ms);

}  // namespace weir::balancer
