#pragma once

#include <cstdint>
#include <string>

#include "connectors/balancer/model/snapshot.h"
#include "connectors/kafka/config/cluster.h"
#include "weir/serde.h"

namespace weir::balancer {

// A normalized snapshot as one round of series at this time, its count last. LoadModel reverses it.
// The count includes `other_series` that the caller writes itself.
void write_round(const Snapshot& snapshot, std::int64_t time_ms, const SampleSink& sink,
                 std::int64_t other_series = 0);

// Writes that round to an existing topic under the default key schema, and waits for Kafka to
// have it.
void publish_round(const Snapshot& snapshot, std::int64_t time_ms, const SampleSerde& serde,
                   const kafka::Cluster& cluster, const std::string& topic);

}  // namespace weir::balancer
