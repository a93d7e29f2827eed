#pragma once

#include <vector>

#include "connectors/balancer/planner/search.h"

namespace weir::balancer::planning {

// The problem's measures, less those that are levelled after the search.
[[nodiscard]] MeasureSet searched_measures(const Problem& problem);

// Requires the goals that are met now, and desires the others.
[[nodiscard]] Objective keeping_met_goals(const SearchState& state);

// Brings sets of goals into band, by the cheapest means that works.
class GoalSearch {
 public:
  explicit GoalSearch(SearchState& state) : state_(state) {}

  bool meet(MeasureSet goals, bool then_trim);

 private:
  bool attempt(auto&& stage);
  bool anneal(const Objective& objective);
  bool fail(MeasureSet goals);

  SearchState& state_;
  std::vector<MeasureSet> failed_;
};

}  // namespace weir::balancer::planning
