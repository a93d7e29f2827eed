#pragma once

#include <vector>

#include "connectors/balancer/commands/apply_session.h"

// The last report of `weir apply`, and its exit status.
namespace weir::balancer {

// What the plan was for and the cluster does not show, by a new observation.
[[nodiscard]] std::vector<UnmetIntent> find_unmet_intent(AppliedCluster& cluster,
                                                         const ExecutionPlan& plan);

// Whether a broker that still belongs to the cluster has weir's rates.
[[nodiscard]] bool leaves_throttles(AppliedCluster& cluster, const Execution& execution);

// Prints how the execution of this label has ended. It is a success only if all is as planned.
[[nodiscard]] ExitStatus report_end(AppliedCluster& cluster, PersistedMap& store,
                                    const ExecutionLabel& label);

// For a cluster with no execution: removes what a lost one left, and returns whether all is gone.
[[nodiscard]] bool remove_lost_throttles(AppliedCluster& cluster, const LostThrottles& lost);

}  // namespace weir::balancer
