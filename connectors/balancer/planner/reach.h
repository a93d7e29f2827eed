#pragma once

#include <optional>

#include "connectors/balancer/planner/search_state.h"

namespace weir::balancer::planning {

// A rack whose brokers cannot be in band with what rule 3 makes it hold.
struct RackConflict {
  BrokerIndex broker = kNone;  // One of its brokers.
  bool too_small = false;
  double load = 0;  // The least that it holds if it is too small, and else the most.
};
[[nodiscard]] std::optional<RackConflict> rack_conflict(const Problem& problem,
                                                        const ByBroker<BrokerBands>& bands,
                                                        Measure measure);

// The measures that clearly cannot come into band, so that no time goes into trying: a broker has
// too much that cannot leave or may not get what it lacks, one partition fits in no band, or a rack
// does not.
[[nodiscard]] MeasureSet out_of_reach(const SearchState& state);

}  // namespace weir::balancer::planning
