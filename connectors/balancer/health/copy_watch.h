#pragma once

#include <cstdint>
#include <map>

#include "connectors/balancer/health/facts.h"

namespace weir::balancer {

// Tells from successive snapshots whether brokers still copy the replicas that move to them. It
// goes by broker, since under a throttle one partition may wait long for the others.
class CopyWatch {
 public:
  explicit CopyWatch(Millis stuck_after) : stuck_after_(stuck_after) {}

  // A broker that has not been watched for long enough to tell is left out.
  [[nodiscard]] CopyFacts observe(const Snapshot& snapshot, std::int64_t now_ms);

 private:
  struct Arrivals {
    std::map<PartitionName, std::int64_t> sizes;
    std::int64_t since_ms = 0;
    bool advanced = false;
  };

  Millis stuck_after_;
  std::map<BrokerId, Arrivals> brokers_;
};

}  // namespace weir::balancer
