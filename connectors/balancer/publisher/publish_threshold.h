#pragma once

#include "connectors/balancer/model/plan.h"

namespace weir::balancer {

// Whether a plan is to be published: a rule or a mark forces it, or it gains more than noise on a
// goal that is beyond `trigger`. Where the band is out of reach the trigger holds for ever, and
// every small change of the metrics would otherwise give a new small plan.
[[nodiscard]] bool passes_publish_threshold(const Plan& plan, double trigger);

// The empty plan for the cluster that `plan` was made for.
[[nodiscard]] Plan without_changes(Plan plan);

}  // namespace weir::balancer
