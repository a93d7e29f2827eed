#pragma once

#include "connectors/kafka/config/cluster.h"
#include "weir/registry.h"
#include "weir/transport.h"

namespace weir::kafka {

// What the copying connectors ask of a destination that is Kafka, beyond any other.
class KafkaDestination : public Destination {
 public:
  [[nodiscard]] virtual const Cluster& cluster() const = 0;

  // The transport's `topic.*`.
  [[nodiscard]] virtual const Properties& chosen_settings() const = 0;
};

[[nodiscard]] Factory<Transport> kafka_transport();

}  // namespace weir::kafka
