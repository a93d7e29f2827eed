#pragma once

#include <cstdint>

#include "connectors/balancer/model/snapshot.h"
#include "connectors/kafka/client/cluster.h"
#include "framework/api/serde.h"

namespace weir::balancer {

// The snapshot as one round of series at this time, its count last. LoadModel reverses it.
void write_round(const Snapshot& snapshot, std::int64_t time_ms, const SampleSink& sink);

// Writes that round to a metrics topic under the default key schema, and waits for Kafka to have
// it.
void publish_round(const Snapshot& snapshot, std::int64_t time_ms, const SampleSerde& serde,
                   const kafka::Cluster& cluster, const std::string& topic);

}  // namespace weir::balancer
