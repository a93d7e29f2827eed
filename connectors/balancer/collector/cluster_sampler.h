#pragma once

#include <cstdint>
#include <map>
#include <stop_token>
#include <string>
#include <vector>

#include "connectors/balancer/cluster/live_snapshot.h"
#include "connectors/balancer/collector/collector_settings.h"
#include "connectors/balancer/collector/query_overlay.h"
#include "connectors/balancer/collector/traffic.h"
#include "weir/clock.h"

namespace weir::balancer {

struct Measurement {
  Snapshot snapshot;
  std::vector<ExtraSample> extras;
  std::vector<std::string> warnings;
  std::int64_t silent_brokers = 0;
};

// Measures a cluster round after round, and remembers what takes more than one: traffic, and the
// racks of brokers that have gone down. One thread at a time.
class ClusterSampler {
 public:
  // Topics outside `topic_pattern` count as load that cannot move.
  ClusterSampler(const kafka::Cluster& cluster, std::string topic_pattern, const Clock& clock);

  // A stop ends this call soon, and every later one.
  [[nodiscard]] Measurement measure(const CollectorOptions& options, const std::stop_token& stop);

 private:
  using Offsets = std::map<kafka::TopicPartition, std::int64_t>;
  struct LogEnds {
    Instant at;
    Offsets starts;
    Offsets ends;
    Offsets local_starts;  // Of topics that may be tiered.
  };
  struct TopicMeters {
    std::string topic_id;
    std::vector<TrafficMeter> partitions;  // In the topic's order.
  };

  void keep_chosen_topics(kafka::Metadata& metadata) const;
  [[nodiscard]] LogEnds ask_log_ends(kafka::Metadata metadata, const ClusterDisks& disks,
                                     Millis timeout);
  [[nodiscard]] Offsets ask_local_starts(kafka::Metadata metadata, const ClusterSettings& settings,
                                         const Offsets& starts, Millis timeout);
  void add_traffic(const kafka::Metadata& metadata, const ClusterSettings& settings,
                   const LogEnds& logs, Snapshot& snapshot);
  void add_racks(Snapshot& snapshot);

  kafka::Admin brokers_;  // Has a connection to each broker.
  kafka::Admin any_broker_;
  std::string topic_pattern_;
  const Clock& clock_;
  std::map<std::string, TopicMeters> meters_;
  std::map<BrokerId, std::string> racks_;
};

}  // namespace weir::balancer
