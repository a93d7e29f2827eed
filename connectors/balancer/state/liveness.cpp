#include "connectors/balancer/state/liveness.h"

#include <algorithm>

namespace weir::balancer {
namespace {

// How long a round counts as proof that a broker is still down. Metrics that have stopped prove
// nothing.
constexpr Millis kRoundValidFor = std::chrono::minutes{2};

BrokerSet down_with_replicas(const Liveness& liveness, const Snapshot& snapshot) {
  BrokerSet found;
  for (const Topic& topic : snapshot.topics) {
    for (const Partition& partition : topic.partitions) {
      for (const BrokerId id : partition.replicas) {
        if (liveness.down_since_ms.contains(id)) found.insert(id);
      }
    }
  }
  return found;
}

}  // namespace

BrokerAvailability availability_of(const Snapshot& snapshot) {
  BrokerAvailability availability{.cluster = snapshot.cluster};
  for (const Broker& broker : snapshot.brokers) {
    (broker.alive ? availability.live : availability.down).insert(broker.id);
    if (!broker.rack.empty()) availability.racks[broker.id] = broker.rack;
  }
  return availability;
}

Liveness observe(const Liveness& before, const BrokerAvailability& availability,
                 std::int64_t now_ms) {
  const bool known = before.cluster == availability.cluster;
  Liveness after{
      .cluster = availability.cluster, .live = availability.live, .racks = availability.racks};
  if (known) after.changed_at_ms = before.live == availability.live ? before.changed_at_ms : now_ms;
  for (const BrokerId id : availability.down) {
    const auto since = before.down_since_ms.find(id);
    after.down_since_ms[id] = known && since != before.down_since_ms.end() ? since->second : now_ms;
    if (const auto rack = before.racks.find(id); known && rack != before.racks.end()) {
      after.racks.insert(*rack);
    }
  }
  return after;
}

bool too_many_down(std::size_t down, const Liveness& liveness) {
  return 3 * down > down + liveness.live.size();
}

BrokerSet brokers_to_heal(const Liveness& liveness, const Snapshot& snapshot, Millis heal_after,
                          std::int64_t now_ms) {
  const std::int64_t known_until_ms =
      std::min(now_ms, snapshot.taken_at_ms.value_or(now_ms) + kRoundValidFor.count());
  const auto overdue = [&](const auto& down) {
    return known_until_ms - down.second >= heal_after.count();
  };
  if (std::ranges::none_of(liveness.down_since_ms, overdue)) return {};

  if (too_many_down(down_with_replicas(liveness, snapshot).size(), liveness)) return {};
  BrokerSet healed;
  for (const auto& down : liveness.down_since_ms) {
    if (overdue(down) && snapshot.find_broker(down.first) != nullptr) healed.insert(down.first);
  }
  return healed;
}

}  // namespace weir::balancer
