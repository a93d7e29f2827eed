#pragma once

#include <functional>
#include <memory>

#include "connectors/kafka/config/cluster.h"
#include "weir/transport.h"

namespace weir::kafka {

// A destination topic's max.message.bytes, where it is known.
using SizeLimits = std::function<std::optional<std::int64_t>(std::string_view topic)>;

// An idempotent producer that keeps each lane's order whatever fails, and never gives up for lack
// of time. A refused batch is sent again in halves, which finds the culprit and stops no other
// lane.
[[nodiscard]] std::unique_ptr<Sender> make_kafka_sender(Cluster cluster, SizeLimits limits,
                                                        std::function<void()> wake);

}  // namespace weir::kafka
