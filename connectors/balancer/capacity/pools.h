#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/model/plan_options.h"

namespace weir::balancer::capacity {

// Some brokers, and the load that no others may take.
struct Pool {
  enum class Part { kReplicas, kLeaders };

  std::vector<Broker> brokers;
  std::map<std::string_view, Part> topics;  // The names point into the snapshot.
  std::string pins;                         // Those that make it, described; empty for all brokers.
};

// One for each set of brokers to which the pins keep a topic or its leaders, the largest first.
// Removed brokers are in none. Each has a live broker; `notes` names the topics that have none.
[[nodiscard]] std::vector<Pool> pools_of(const Snapshot& snapshot, const PlanOptions& stored,
                                         std::vector<std::string>& notes);

}  // namespace weir::balancer::capacity
