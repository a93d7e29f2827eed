#pragma once

#include <string>
#include <vector>

#include "connectors/balancer/cluster/kafka_cluster_admin.h"
#include "connectors/balancer/execution/execution.h"

namespace weir::balancer {

// Kafka places a new topic on any broker, so the state topic that a first `weir apply` creates
// could keep a broker from being emptied. This moves it, while it holds nothing, off the brokers
// that `plan` empties, and its leader off those that it demotes. Returns warnings.
[[nodiscard]] std::vector<std::string> place_new_state_topic(KafkaClusterAdmin& admin,
                                                             const std::string& topic,
                                                             const ExecutionPlan& plan);

}  // namespace weir::balancer
