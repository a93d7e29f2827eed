#pragma once

#include <cstdint>
#include <vector>

#include "connectors/balancer/planner/bands.h"
#include "connectors/balancer/planner/piles.h"

namespace weir::balancer::planning {

struct MeasureStatus {
  std::vector<BrokerIndex> outside;  // In order.
  double penalty = 0;
  double worst = 0;  // The largest distance from a fair share, as a fraction of it.

  [[nodiscard]] bool met() const { return outside.empty(); }
};

// How far a layout meets the rules and the goals, computed from the layout alone.
struct GoalStatus {
  Usage usage;
  ByBroker<BrokerBands> bands;
  PerMeasure<MeasureStatus> measures;
  std::vector<PartitionIndex>
      unfinished;  // Partitions that the rules or the request still want changed.
  std::int64_t forced_steps_left = 0;  // The steps that those would take.
  std::vector<Pile> piles;
  int piled = 0;           // The large topics' replicas and leaders above their limits.
  int uneven_leaders = 0;  // The major topics' leaders above the even count.
};

[[nodiscard]] GoalStatus status_of(const Problem& problem, const Layout& layout, double tolerance);
[[nodiscard]] GoalStatus status_of(const Problem& problem, const Layout& layout);

// Whether nothing is left to do.
[[nodiscard]] bool is_complete(const Problem& problem, const GoalStatus& status);

// Whether changes that cost this much, in mean replica sizes, improve the layout. The rules decide
// first, then which goals are met, by priority, and then whether enough penalty goes for the cost.
[[nodiscard]] bool is_improvement(const Problem& problem, const GoalStatus& before,
                                  const GoalStatus& after, double cost);

[[nodiscard]] double cost_of(const Problem& problem, const Layout& layout);

}  // namespace weir::balancer::planning
