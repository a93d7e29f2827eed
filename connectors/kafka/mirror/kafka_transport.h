#pragma once

#include "connectors/kafka/mirror/cluster_lookups.h"
#include "weir/registry.h"
#include "weir/transport.h"

namespace weir::kafka {

// What the copying connectors ask of a destination that is Kafka, beyond any other.
class KafkaDestination : public Destination {
 public:
  [[nodiscard]] virtual const Cluster& cluster() const = 0;

  [[nodiscard]] virtual ClusterLookups& lookups() = 0;

  // The state of a topic that exists. Senders to it learn its size limit from this.
  [[nodiscard]] virtual TopicState take_state(const std::string& topic,
                                              const TopicDescription& description) = 0;

  // The transport's `topic.*`.
  [[nodiscard]] virtual const Properties& chosen_settings() const = 0;
};

[[nodiscard]] Factory<Transport> kafka_transport();
[[nodiscard]] bool is_kafka_transport(const Transport& transport);

}  // namespace weir::kafka
