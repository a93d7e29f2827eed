#pragma once

#include "connectors/balancer/planner/goal_status.h"

namespace weir::balancer::planning {

// One attempt at a layout: the forced changes, then the goals by priority, then the directories.
// `start` is the status of the problem's own layout. Each `attempt` searches by another path.
[[nodiscard]] Layout run_pass(const Problem& problem, const GoalStatus& start, int attempt);

// Only spreads the leaders of the large topics, and keeps the goals that are met.
[[nodiscard]] Layout spread_leaders(const Problem& problem, const GoalStatus& start);

// Chooses the leaders anew and moves nothing, for a layout that a budget has cut short.
[[nodiscard]] Layout rechoose_leaders(const Problem& problem, Layout layout);

}  // namespace weir::balancer::planning
