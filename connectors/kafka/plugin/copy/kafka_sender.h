#pragma once

#include <functional>
#include <memory>

#include "connectors/kafka/client/cluster.h"
#include "framework/api/transport.h"

namespace weir::kafka {

// A destination topic's max.message.bytes, where it is known.
using SizeLimits = std::function<std::optional<std::int64_t>(std::string_view topic)>;

// A Sender to Kafka that keeps each lane's order whatever fails.
//
// Records go in batches through a producer that stops at a refusal rather than leave a gap. The
// refused batch is then sent again one record at a time, through another producer, which finds the
// culprit and disturbs no other lane. A record over the topic's limit goes that way from the start,
// since it may still fit when it is compressed.
[[nodiscard]] std::unique_ptr<Sender> make_kafka_sender(Cluster cluster, SizeLimits limits,
                                                        std::function<void()> wake);

}  // namespace weir::kafka
