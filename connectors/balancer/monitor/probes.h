#pragma once

#include <vector>

#include "connectors/balancer/monitor/replication_judge.h"
#include "connectors/balancer/monitor/round_trip_judge.h"
#include "connectors/kafka/admin/admin.h"

// The requests that show a slow broker. They only read.
namespace weir::balancer {

[[nodiscard]] TripProbe probe_round_trips(kafka::Admin& admin,
                                          const std::vector<kafka::BrokerMetadata>& brokers,
                                          Millis timeout);

[[nodiscard]] ReplicationProbe probe_replication(kafka::Admin& admin, kafka::Metadata metadata,
                                                 Millis timeout);

}  // namespace weir::balancer
