#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connectors/balancer/resilience/resilience.h"

namespace weir::balancer {

// How many partitions one failure leaves in each state.
struct PartitionCounts {
  std::int64_t writable = 0;
  std::int64_t unwritable = 0;
  std::int64_t maybe_writable = 0;
  std::int64_t lossy = 0;
  std::int64_t maybe_lossy = 0;

  // One partition with `lost` of its replicas gone.
  [[nodiscard]] static PartitionCounts of(std::int32_t replicas, std::int32_t lost,
                                          std::optional<std::int32_t> min_isr);

  void add(const PartitionCounts& other, std::int64_t times = 1);
  [[nodiscard]] Availability available() const;
  [[nodiscard]] Safety data() const;
};

struct PartitionRef {
  std::size_t topic = 0;  // Its position in the snapshot.
  std::int32_t index = 0;
  auto operator<=>(const PartitionRef&) const = default;
};

// What the loss of one broker, rack or site does.
struct Exposure {
  PartitionCounts counts;
  std::vector<PartitionRef> unwritable;
  std::vector<PartitionRef> lossy;
};

struct Exposures {
  std::vector<Exposure> brokers;
  std::map<std::string, Exposure> sites;
  std::map<std::string, Exposure> racks;  // Those that share their site with another.
  SiteCounts site_brokers;
  Exposure current;  // What is at risk already. All counts include it; the lists omit it.
};

// The fewest and the most replicas of a partition that a site can get.
struct ReplicaRange {
  std::int32_t fewest = 0;
  std::int32_t most = 0;
};
[[nodiscard]] std::map<std::string, ReplicaRange> replica_ranges(const Design& design);

// The replicas that count: an observer, or one that is still being added, need not be in sync.
[[nodiscard]] BrokerList counted_replicas(const Topic& topic, const Partition& partition);

[[nodiscard]] Exposures exposures_of(const Design& design);
[[nodiscard]] Exposures exposures_of(const Snapshot& cluster);

}  // namespace weir::balancer
