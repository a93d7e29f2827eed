#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/planner/search_state.h"

// Emptying a log directory of a broker that stays. Its logs count as that broker's load until the
// search moves them, and `place_in_dirs` puts those that are left in its other directories.
namespace weir::balancer::planning {

// Moves to other brokers the logs for which their own has no room.
void spill_from_removed_dirs(SearchState& state);

// Of those that the plan may change.
[[nodiscard]] int logs_left_in_removed_dirs(const Problem& problem, const Layout& layout,
                                            const PartitionInfo& partition);

// Whether a working directory of the broker is to be emptied, or may be as it shows none.
[[nodiscard]] bool has_removed_dir(const Broker& broker, const PlanOptions& options);

// Whether the slot's replica is in such a directory, or on its broker in one that is unknown.
[[nodiscard]] bool may_be_in_removed_dir(const Snapshot& snapshot, const Problem& problem,
                                         const Layout& layout, SlotIndex slot);

// Whether the broker has directories that work and stay, and each of them is cordoned.
[[nodiscard]] bool is_all_cordoned(const Snapshot& snapshot, const Problem& problem,
                                   BrokerIndex broker);
inline constexpr std::string_view kCordonHint =
    "Take a directory out of that broker's cordoned.log.dirs, or add a disk or a broker.";

// Emptying a cordoned directory changes its broker's share, so a plan's result may be out of band.
[[nodiscard]] bool has_cordoned_dirs(const Problem& problem);

void warn_of_closed_dirs(const Snapshot& snapshot, const Problem& problem, const PlanOptions& asked,
                         std::vector<std::string>& warnings);

}  // namespace weir::balancer::planning
