#pragma once

#include <functional>
#include <memory>

#include "connectors/kafka/net/cluster_client.h"
#include "connectors/kafka/producer/record_accumulator.h"

namespace weir::kafka {

// A destination topic's max.message.bytes, where it is known.
using SizeLimits = std::function<std::optional<std::int64_t>(std::string_view topic)>;

struct SenderOptions {
  SizeLimits limits;
  decltype(BatchRules::place) partitioner;
  Millis linger{5};  // The least time between two small requests to a broker.
};

// An idempotent producer that keeps each lane's order whatever fails, and never gives up for lack
// of time. A refused batch is sent again in halves, which finds the culprit and stops no other
// lane.
[[nodiscard]] std::unique_ptr<BatchSender> make_kafka_sender(std::shared_ptr<ClusterClient> shared,
                                                             Cluster cluster, SenderOptions options,
                                                             std::function<void()> wake);

}  // namespace weir::kafka
