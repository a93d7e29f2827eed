#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "connectors/kafka/config/cluster.h"

namespace weir::balancer {

// librdkafka's built-in broker, on a loopback port for as long as the object lives. It takes no
// admin request, and keeps only the newest kPartitionBytes of each partition.
class DemoBroker {
 public:
  static constexpr std::int64_t kPartitionBytes = std::int64_t{5} << 20;

  DemoBroker();
  ~DemoBroker();

  void create_topic(const std::string& name, std::int64_t partitions);
  [[nodiscard]] kafka::Cluster cluster() const;

 private:
  struct Handles;
  std::unique_ptr<Handles> handles_;
};

}  // namespace weir::balancer
