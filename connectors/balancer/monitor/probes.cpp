#include "connectors/balancer/monitor/probes.h"

#include <utility>

#include "connectors/balancer/monitor/stall_meter.h"

namespace weir::balancer {

TripProbe probe_round_trips(kafka::Admin& admin, const std::vector<kafka::BrokerMetadata>& brokers,
                            Millis timeout) {
  StallMeter meter;
  const Instant start = system_clock().now();
  const auto times = admin.round_trips(brokers, timeout);
  const bool waited = system_clock().now() - start >= timeout;  // A refusal comes at once.
  TripProbe probe{.stall = meter.stop().total};
  for (const kafka::BrokerMetadata& broker : brokers) {
    BrokerTrip trip{.id = BrokerId{broker.id}, .rack = broker.rack.value_or("")};
    if (const auto time = times.find(broker.id); time != times.end()) {
      trip.time = std::chrono::ceil<Millis>(time->second);
    } else if (waited) {
      trip.time = timeout;
      trip.timed_out = true;
    }
    probe.brokers.push_back(std::move(trip));
  }
  return probe;
}

ReplicationProbe probe_replication(kafka::Admin& admin, kafka::Metadata metadata, Millis timeout) {
  std::map<std::int32_t, std::vector<kafka::TopicPartition>> in_sync;
  for (const auto& topic : metadata.topics) {
    for (const auto& partition : topic.partitions) {
      if (partition.isr.size() < 2) continue;
      for (const auto id : partition.isr) in_sync[id].push_back({topic.name, partition.index});
    }
  }
  auto ends = admin.log_ends(metadata.brokers, in_sync, timeout);
  return {.metadata = std::move(metadata), .ends = std::move(ends)};
}

}  // namespace weir::balancer
