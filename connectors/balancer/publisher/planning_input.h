#pragma once

#include <memory>
#include <string>
#include <vector>

#include "connectors/balancer/publisher/settings.h"

namespace weir::balancer {

struct PlanningContext {
  std::vector<std::string> own_topics;  // The stream's source and destination.
  bool on_one_machine = false;
  Racks last_racks;
};

// The round as the planner should see it: with what the settings say of the brokers and the racks
// of those that are down, and without two kinds of figures that mislead.
//
// Brokers that share a volume all report its whole use, so only their logs count. And levelling the
// traffic of an idle cluster would move partitions for ever and relieve no broker, so it counts as
// unknown unless the goals are named.
[[nodiscard]] std::shared_ptr<const Snapshot> planning_input(std::shared_ptr<const Snapshot> round,
                                                             const BalancerSettings& settings,
                                                             const PlanningContext& context);

}  // namespace weir::balancer
