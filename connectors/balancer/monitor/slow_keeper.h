#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connectors/balancer/monitor/settings.h"
#include "connectors/balancer/state/slow_brokers.h"

namespace weir::balancer {

// Keeps one monitor's slow brokers in their cluster's state topic, and demotes one on request.
// Its calls throw if that cannot be read or written. Not thread-safe.
class SlowKeeper {
 public:
  SlowKeeper(std::string cluster_id, std::string monitor, const MonitorSettings& settings);

  // What an earlier task of this monitor stored, unless it has expired.
  [[nodiscard]] std::vector<SlowBroker> recall(const PersistedMap& map, std::int64_t now_ms);

  // Whether keep() has nothing to store or to delete.
  [[nodiscard]] bool idle(const std::vector<SlowBroker>& slow) const {
    return slow.empty() && stored_.empty();
  }

  // Writes only if other brokers are slow than before, or the stored value will soon expire.
  void keep(PersistedMap& map, std::vector<SlowBroker> slow, std::int64_t now_ms);

 private:
  void demote_one(PersistedMap& map, std::vector<SlowBroker> slow, std::int64_t now_ms);

  std::string cluster_id_;
  std::string monitor_;
  std::optional<Millis> demote_for_;
  Millis lifetime_;
  std::vector<SlowBroker> stored_;  // Or perhaps stored, if that write failed.
  std::int64_t renew_at_ms_ = 0;
  std::map<BrokerId, std::int64_t> demoted_until_ms_;
};

}  // namespace weir::balancer
