#pragma once

#include <cstddef>
#include <string>

#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer {

// What the replicas of one topic do that uses CPU. Kafka counts requests by topic, so its
// partitions share them by their bytes in, or else evenly.
class TopicWork {
 public:
  explicit TopicWork(const Topic& topic);

  [[nodiscard]] CpuTerms of_leader(const Partition& partition, std::size_t replicas) const;
  [[nodiscard]] static CpuTerms of_follower(const Partition& partition);

 private:
  double requests_per_byte_ = 0;
  double requests_per_partition_ = 0;
};

// The live brokers' medians, which stand in for the figures of a new or an assumed broker.
[[nodiscard]] BrokerCpu typical_cpu(const Snapshot& snapshot);

// Why cpu is not a default goal, as the end of a sentence; empty if it is one.
[[nodiscard]] std::string why_cpu_is_off(const Snapshot& snapshot);

// "2.50 cores".
[[nodiscard]] std::string format_cores(double cores);

}  // namespace weir::balancer
