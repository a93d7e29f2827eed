#pragma once

#include "connectors/balancer/planner/goal_search.h"

namespace weir::balancer::planning {

// Decides which goals give way where not all can be met.
class PrioritySearch {
 public:
  explicit PrioritySearch(SearchState& state);

  bool meet_all();

  // Keeps each goal that can be met along with those before it, and gets near the others.
  void by_priority(MeasureSet unreachable);

  // Keeps the goals that are met now, and gets near the others.
  void from_here() { approach(keeping_met_goals(state_)); }

 private:
  void approach(const Objective& objective);
  [[nodiscard]] bool has_worsened(MeasureSet unmet) const;
  bool meet_by_piling(MeasureSet goals, Measure measure);
  void relieve_by_piling();
  bool can_add(const Objective& objective, Measure measure);

  SearchState& state_;
  GoalSearch goals_;
  const MeasureSet all_;
  PerMeasure<double> start_penalty_{};
  bool has_piled_ = false;
};

}  // namespace weir::balancer::planning
