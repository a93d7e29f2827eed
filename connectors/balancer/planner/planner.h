#pragma once

#include "connectors/balancer/model/plan.h"

namespace weir::balancer {

// The cheapest plan found that obeys the rules and brings the brokers into band. Pure: equal input
// gives an equal plan. The snapshot must be normalized. Throws InputError where the request cannot
// be planned at all, such as for an unknown broker or racks on only some brokers.
[[nodiscard]] Plan make_plan(const Snapshot& snapshot, const PlanOptions& options);

// Whether a rule or a mark needs a change, or a broker is further from its share than `trigger`.
// Much cheaper than planning.
[[nodiscard]] bool needs_plan(const Snapshot& snapshot, const PlanOptions& options, double trigger);

}  // namespace weir::balancer
