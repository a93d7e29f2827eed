#pragma once

#include <cstdint>
#include <vector>

#include "connectors/balancer/planner/bands.h"

namespace weir::balancer::planning {

struct MeasureStanding {
  std::vector<Node> outside;  // In order.
  double penalty = 0;
  double worst = 0;  // The largest distance from a fair share, as a fraction of it.

  [[nodiscard]] bool met() const { return outside.empty(); }
};

// How a layout stands against the rules and the goals, worked out from nothing but the layout.
struct Standing {
  Usage usage;
  std::vector<NodeBands> bands;
  PerMeasure<MeasureStanding> measures;
  std::vector<Part> unfinished;  // Partitions that the rules or the request still want changed.
  std::int64_t steps_owed = 0;   // The steps that those would take.
};

[[nodiscard]] Standing standing_of(const Problem& problem, const Layout& layout, double tolerance);
[[nodiscard]] Standing standing_of(const Problem& problem, const Layout& layout);

// Whether nothing is left to do.
[[nodiscard]] bool is_settled(const Problem& problem, const Standing& standing);

// Whether changes that cost this much, in mean replica sizes, are worth making. The rules decide
// first, then which goals are met, by priority, and then whether enough penalty goes for the cost.
[[nodiscard]] bool is_worth_it(const Problem& problem, const Standing& before,
                               const Standing& after, double cost);

[[nodiscard]] double cost_of(const Problem& problem, const Layout& layout);

}  // namespace weir::balancer::planning
