#include "connectors/balancer/cluster/common_volume.h"

#include <cstdlib>

namespace weir::balancer {
namespace {

std::int64_t total_log_bytes(const Snapshot& round) {
  std::int64_t total = 0;
  for (const Topic& topic : round.topics) {
    for (const Partition& partition : topic.partitions) {
      for (std::size_t i = 0; i < partition.replicas.size(); ++i) {
        total += partition.replica_size(i).value_or(0);
      }
    }
  }
  return total;
}

}  // namespace

std::optional<std::int64_t> share_of_common_volume(const Snapshot& round) {
  const Broker* first = nullptr;
  std::int64_t live = 0;
  for (const Broker& broker : round.brokers) {
    if (!broker.alive) continue;
    if (!broker.capacity_bytes || !broker.free_bytes) return std::nullopt;
    if (first == nullptr) first = &broker;

    // They are asked a moment apart.
    const std::int64_t jitter = *first->capacity_bytes / 100;
    if (broker.capacity_bytes != first->capacity_bytes ||
        std::abs(*broker.free_bytes - *first->free_bytes) > jitter) {
      return std::nullopt;
    }
    ++live;
  }
  if (live < 2) return std::nullopt;
  return *first->free_bytes + total_log_bytes(round) / live;
}

}  // namespace weir::balancer
