#pragma once

#include <map>
#include <optional>

#include "connectors/kafka/base/task_settings.h"
#include "connectors/kafka/config/cluster.h"
#include "weir/kafka/kafka_connector.h"
#include "weir/kafka/metadata.h"

namespace weir::kafka {

// The base as weir's own connectors see it: with the types that the SDK does not promise.
class BundledConnector : public KafkaConnector {
 public:
  using KafkaConnector::context;
  using KafkaConnector::KafkaConnector;
  using KafkaConnector::source;

  // The stream's source cluster, with this connector's `consumer.*` settings.
  [[nodiscard]] Cluster source_cluster(const Datastream& stream) const;

  struct StoredOffset {
    std::optional<std::int64_t> committed;
    std::optional<std::int64_t> end;  // The last stable offset.
  };

  // What Kafka holds for each source partition, whether or not a task runs. It blocks.
  [[nodiscard]] static std::map<TopicPartition, StoredOffset> stored_offsets(
      const KafkaConnector& connector, const Datastream& stream);

 protected:
  [[nodiscard]] const TaskSettings& task_settings() const;
};

}  // namespace weir::kafka
