#pragma once

#include "connectors/balancer/planner/search_state.h"

namespace weir::balancer::planning {

// What a search tries to achieve. Measures in neither set may end anywhere.
struct Objective {
  MeasureSet required;       // To end in band, at any cost.
  MeasureSet desired;        // To come as near as the cost justifies.
  bool may_copy = true;      // Otherwise only leaders change.
  bool one_round = false;    // Stops where no single step helps.
  bool unreachable = false;  // What is desired is known to be out of reach.
};

// Orders placements under one objective: the lower, the better.
struct Rating {
  double shortfall = 0;  // The penalty of what is required.
  double expense = 0;    // The penalty of what is desired, and the cost.

  [[nodiscard]] bool beats(const Rating& other) const {
    constexpr double kNoise = 1e-7;
    if (shortfall == 0 && other.shortfall == 0) return expense < other.expense - kNoise;
    return shortfall < other.shortfall - kNoise;
  }
};

[[nodiscard]] Rating rate(const SearchState& state, const Objective& objective);

// How much a goal's penalty counts beside the others': half as much for each step down in priority.
[[nodiscard]] double priority_weight(const Problem& problem, Measure measure);

// The guiding weights for an objective, with this one for what it requires.
[[nodiscard]] PerMeasure<double> weights_for(const Problem& problem, const Objective& objective,
                                             double required);

// Searches until the whole objective is in band or progress stops, and leaves the best placement
// seen. Returns whether what is required is in band.
bool search(SearchState& state, const Objective& objective);

// Takes back and replaces steps, for as long as that improves the rating.
void trim(SearchState& state, const Objective& objective);

}  // namespace weir::balancer::planning
