#pragma once

#include <string>
#include <vector>

#include "connectors/balancer/model/plan.h"
#include "connectors/balancer/topicmappr/relocation.h"

namespace weir::balancer::topicmappr {

// The result of `weir rebalance` or `weir scale`. It points into the snapshot.
struct Offload {
  Pool pool;
  Run run;
  std::vector<BrokerList> lists;      // The new replicas of each partition of the pool.
  std::vector<PlanEntry> entries;     // Those that change.
  std::vector<std::string> notices;   // What was left alone, and why.
  std::vector<std::string> warnings;  // Reasons not to write the maps.
};

// Pure. Throws InputError where the options do not fit the cluster.
[[nodiscard]] Offload plan_offload(const Snapshot& snapshot, const Options& options);

}  // namespace weir::balancer::topicmappr
