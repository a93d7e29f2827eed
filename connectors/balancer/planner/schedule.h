#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "connectors/balancer/planner/goal_status.h"

namespace weir::balancer::planning {

// One partition's difference from the start.
struct Change {
  PartitionIndex partition = kNone;
  std::int32_t moves = 0;
  double bytes = 0;
  std::string_view reason;
};

struct Budget {
  double bytes = kUnlimited;
  double moves = kUnlimited;
};

struct Schedule {
  Layout layout;                // What the changes lead to.
  std::vector<Change> changes;  // In the order in which to run them.
  GoalStatus status;            // Of the layout.
  bool leaves_some_out = false;
};

// Orders the changes that lead to `target` so that every prefix has room and the most useful come
// first. Leaves out what never finds room, and what the budget does not cover.
[[nodiscard]] Schedule schedule(const Problem& problem, const GoalStatus& start, Layout target,
                                const Budget& budget = {});

}  // namespace weir::balancer::planning
