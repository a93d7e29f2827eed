#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "connectors/balancer/model/plan_options.h"
#include "weir/units.h"

namespace weir::balancer {

using Racks = std::map<BrokerId, std::string>;

// Which brokers one round shows as up and as down.
struct BrokerAvailability {
  std::string cluster;
  BrokerSet live;
  BrokerSet down;
  Racks racks;
  bool operator==(const BrokerAvailability&) const = default;
};

[[nodiscard]] BrokerAvailability availability_of(const Snapshot& snapshot);

// When brokers went down or came back, as a balancer saw it. It is stored, so that a restart
// does not cut settling short, start the wait for healing again or forget a rack.
struct Liveness {
  std::optional<std::string> cluster;  // None before the first round.
  BrokerSet live;
  std::optional<std::int64_t> changed_at_ms;
  std::map<BrokerId, std::int64_t> down_since_ms;
  Racks
      racks;  // The last known ones, which Kafka before 4.0 does not tell of a broker that is down.
  bool operator==(const Liveness&) const = default;
};

// A cluster's first round is no change.
[[nodiscard]] Liveness observe(const Liveness& before, const BrokerAvailability& availability,
                               std::int64_t now_ms);

// More than a third, which looks like a lost site or a network fault. `down` counts only brokers
// that hold replicas, as Kafka may still list retired ones.
[[nodiscard]] bool too_many_down(std::size_t down, const Liveness& liveness);

// The brokers to plan without: those that have been down for `heal_after`, unless too many are
// down.
[[nodiscard]] BrokerSet brokers_to_heal(const Liveness& liveness, const Snapshot& snapshot,
                                        Millis heal_after, std::int64_t now_ms);

}  // namespace weir::balancer
