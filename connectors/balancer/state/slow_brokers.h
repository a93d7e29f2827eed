#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/health/finding.h"
#include "connectors/balancer/health/fix_commands.h"
#include "weir/persisted_map.h"

// The brokers that monitors have named as slow. Each monitor has a value of its own, which expires
// unless it is stored again, so that a monitor that has gone accuses nobody.
namespace weir::balancer {

struct SlowBroker {
  BrokerId id{};
  std::int64_t since_ms = 0;

  // The evidence of each signal, as a sentence. Empty for one that does not name the broker.
  std::string round_trip;
  std::string replication;

  std::optional<std::int64_t> demoted_until_ms;  // The end of the mark that the monitor set.
  bool operator==(const SlowBroker&) const = default;
};

[[nodiscard]] HealthFinding slow_broker_finding(const SlowBroker& broker,
                                                const FixCommands& commands);

// By id, from `monitor` or from all. Throws if a value cannot be read.
[[nodiscard]] std::vector<SlowBroker> read_slow_brokers(const PersistedMap& map,
                                                        std::string_view cluster_id,
                                                        std::int64_t now_ms,
                                                        std::string_view monitor = {});

// An empty list deletes the value.
void store_slow_brokers(PersistedMap& map, std::string_view cluster_id, std::string_view monitor,
                        const std::vector<SlowBroker>& brokers, std::int64_t until_ms);

}  // namespace weir::balancer
