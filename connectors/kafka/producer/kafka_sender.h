#pragma once

#include <functional>
#include <memory>

#include "connectors/kafka/net/cluster_client.h"
#include "connectors/kafka/producer/batch_limits.h"
#include "connectors/kafka/producer/record_accumulator.h"

namespace weir::kafka {

struct SenderOptions {
  SizeLimits limits;
  decltype(BatchRules::place) partitioner;
  Millis linger{5};  // The least time between two small requests to a broker.
};

inline constexpr std::int64_t kLargestRequest = 4 << 20;

// A broker works on one request of a connection at a time, so a producer uses several. A request
// that is not worth its cost waits for those under way, unless they are slow.
inline constexpr int kMaxConnections = 5;
inline constexpr std::size_t kWorthwhileBytes = 256 << 10;
inline constexpr Millis kSlowRequest{250};

inline constexpr Millis kLongestWrite{30'000};
inline constexpr Millis kProducerIdTimeout{5000};

// An idempotent producer that keeps each lane's order whatever fails, and never gives up for lack
// of time. A refused batch is sent again in halves, which finds the culprit and stops no other
// lane.
[[nodiscard]] std::unique_ptr<BatchSender> make_kafka_sender(std::shared_ptr<ClusterClient> shared,
                                                             Cluster cluster, SenderOptions options,
                                                             std::function<void()> wake);

}  // namespace weir::kafka
