#pragma once

#include "connectors/balancer/planner/problem.h"

namespace weir::balancer::planning {

// Orders the directories of one broker, were they to hold this much: the least is the emptiest.
[[nodiscard]] inline double fullness(const DirInfo& dir, double used) {
  const bool by_free_space = dir.weight == 1 && dir.limit != kUnlimited;
  return by_free_space ? used - dir.limit : used / dir.weight;
}

// Gives each log of a removed directory another, where it fits, and each arrival one. Then moves
// replicas between the directories of a broker, to relieve one above the limit and, if that is a
// goal, to level them.
void place_in_dirs(const Problem& problem, Layout& layout);

}  // namespace weir::balancer::planning
