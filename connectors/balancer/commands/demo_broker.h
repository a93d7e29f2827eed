#pragma once

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include <cstdint>
#include <string>

#include "connectors/kafka/config/cluster.h"
#include "connectors/kafka/rdkafka/handles.h"

namespace weir::balancer {

// librdkafka's built-in broker, on a loopback port for as long as the object lives. It takes no
// admin request, and keeps only the newest kPartitionBytes of each partition.
class DemoBroker {
 public:
  static constexpr std::int64_t kPartitionBytes = std::int64_t{5} << 20;

  DemoBroker();

  void create_topic(const std::string& name, std::int64_t partitions);
  [[nodiscard]] kafka::Cluster cluster() const;

 private:
  kafka::Handle<rd_kafka_t, rd_kafka_destroy> owner_;
  kafka::Handle<rd_kafka_mock_cluster_t, rd_kafka_mock_cluster_destroy> mock_;
};

}  // namespace weir::balancer
