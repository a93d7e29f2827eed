#pragma once

#include <memory>

#include "connectors/kafka/net/network.h"
#include "tests/connectors/kafka/simulation/model/kafka_cluster.h"
#include "tests/connectors/kafka/simulation/model/process.h"

namespace weir::kafka::simulation {

// What all networks of a history share. Each percentage is of the requests, and again of the
// replies.
struct NetworkConditions {
  Duration latency = 1ms;
  int broken_percent = 0;  // The connection breaks, which the client sees at once.
  int lost_percent = 0;    // The client sees nothing until its timeout.
  int late_percent = 0;
  int twice_percent = 0;
  Duration longest_delay{};

  Instant affected_until;  // When the last call that was lost or delayed ends.
  std::int64_t requests = 0;
};

// One process's way to one cluster.
[[nodiscard]] std::shared_ptr<wire::Network> make_simulated_network(
    std::shared_ptr<Process> process, KafkaCluster& cluster, NetworkConditions& conditions);

}  // namespace weir::kafka::simulation
