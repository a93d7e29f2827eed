#pragma once

#include "connectors/kafka/exact/map_store.h"
#include "connectors/kafka/mirror/cluster_lookups.h"
#include "weir/registry.h"
#include "weir/transport.h"

namespace weir::kafka {

// What the copying connectors ask of a destination that is Kafka, beyond any other.
class KafkaDestination : public Destination {
 public:
  [[nodiscard]] virtual const Cluster& cluster() const = 0;

  [[nodiscard]] virtual ClusterLookups& lookups() = 0;

  // Its map topic, which is shared within the process and stays open while anyone holds this.
  [[nodiscard]] virtual std::shared_ptr<MapStore> maps() = 0;

  // The content of that, whose waits cancel() ends. It blocks, and throws as MapStore::content().
  [[nodiscard]] virtual std::shared_ptr<PersistedMap> map_topic() = 0;

  // The state of a topic that exists. Senders to it learn its size limit from this.
  [[nodiscard]] virtual TopicState take_state(const std::string& topic,
                                              const TopicDescription& description) = 0;

  // As create(), for a cluster that may refuse settings. The transport's own have no leeway.
  virtual void create_copy(const TopicSpec& topic, TopicLeeway leeway) = 0;

  // The transport's `topic.*`.
  [[nodiscard]] virtual const Properties& chosen_settings() const = 0;
};

using OpenMapTopic = std::shared_ptr<PersistedMap> (*)(const Cluster&);

[[nodiscard]] Factory<Transport> kafka_transport(OpenMapTopic open_map_topic);
[[nodiscard]] bool is_kafka_transport(const Transport& transport);

}  // namespace weir::kafka
