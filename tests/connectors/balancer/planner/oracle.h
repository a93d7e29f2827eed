#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "connectors/balancer/model/plan.h"

// Slow and plain answers that share no code with the planner.
namespace weir::balancer::testing {

// The brokers that are out of band on disk, replicas, leaders or a network goal.
[[nodiscard]] BrokerList out_of_band(const Snapshot& snapshot, const PlanOptions& options,
                                     Goal goal);

// The fewest bytes of any placement that obeys the rules and is in band, if there is one. It tries
// them all, ignores the disk limit, and leaves leadership as it falls.
[[nodiscard]] std::optional<std::int64_t> fewest_bytes(const Snapshot& snapshot,
                                                       const PlanOptions& options);

// The same, for another test of whether a placement is in band.
[[nodiscard]] std::optional<std::int64_t> fewest_bytes(
    const Snapshot& snapshot, const PlanOptions& options,
    const std::function<bool(const Snapshot&)>& is_in_band);

}  // namespace weir::balancer::testing
