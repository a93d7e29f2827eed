#pragma once

#include <string>
#include <vector>

#include "connectors/balancer/execution/cluster_admin.h"
#include "connectors/balancer/execution/execution.h"

// What a plan is for, beyond its entries. Topics are made, and leaders change, while it runs.
namespace weir::balancer {

struct UnmetIntent {
  BrokerId broker{};
  std::string why;  // A sentence that names the broker.
  bool by_pin = false;
};

// The brokers that have replicas now, and none once the entries are done.
[[nodiscard]] BrokerSet emptied_by(const std::vector<ExecutionEntry>& entries,
                                   const Snapshot& cluster);

// Brokers and log directories that the plan removes or empties but that hold replicas, demoted
// brokers that lead, and brokers that hold or lead what a pin keeps from them.
[[nodiscard]] std::vector<UnmetIntent> unmet_intent(const ExecutionPlan& plan,
                                                    const Snapshot& cluster,
                                                    const FutureLogs& future_logs = {});

}  // namespace weir::balancer
