#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer {

// Whether a balancer will replace the replicas of a broker that is down.
enum class Healing {
  kOff,          // balancer.healAfterMs is not set.
  kTooManyDown,  // See brokers_to_heal.
  kLater,
  kDue,  // It has been down for long enough, is removed, or has only lost a disk.
};

struct DownBroker {
  BrokerId id{};
  bool failed_disk = false;  // The broker is up, and only these replicas are not.
  std::int64_t replicas = 0;
  std::int64_t since_ms = 0;
  Healing healing = Healing::kOff;
  std::optional<std::int64_t> heals_at_ms;  // Only for kLater.
  bool operator==(const DownBroker&) const = default;
};

// What is down in a cluster. A broker without replicas is retired, and does not count.
struct Outage {
  std::vector<DownBroker> brokers;
  std::int64_t offline_partitions = 0;
  std::string first_offline;  // "orders-3"

  [[nodiscard]] bool any() const { return !brokers.empty() || offline_partitions > 0; }
  bool operator==(const Outage&) const = default;
};

// As far as one round shows it: without times and healing.
[[nodiscard]] Outage outage_of(const Snapshot& round);

// "broker 4 is down (for 12m now) and holds 40 replicas: healing starts in 18m"
[[nodiscard]] std::string describe(const Outage& outage, std::int64_t now_ms);

}  // namespace weir::balancer
