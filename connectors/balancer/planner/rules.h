#pragma once

#include <span>

#include "connectors/balancer/planner/problem.h"

// Checks of the rules on one replica list. Lists may have empty slots.
namespace weir::balancer::planning {

struct RackSpread {
  int racks = 0;
  int most = 0;  // The largest count in one rack.
};
[[nodiscard]] RackSpread spread_of(const Problem& problem, std::span<const BrokerIndex> brokers);

[[nodiscard]] int count_in_rack(const Problem& problem, std::span<const BrokerIndex> brokers,
                                RackIndex rack);

// How many replicas must be added before the list has its replication factor, none on a removed
// broker, and is as well spread as the live racks allow.
[[nodiscard]] int moves_to_comply(const Problem& problem, const PartitionInfo& partition,
                                  std::span<const BrokerIndex> brokers);

// The same, but racks count only if this partition is to be repaired.
[[nodiscard]] int forced_moves(const Problem& problem, const PartitionInfo& partition,
                               std::span<const BrokerIndex> brokers);

// Whether rule 3 allows this change of list, given that the live racks may force some loss.
[[nodiscard]] bool keeps_racks(const Problem& problem, const PartitionInfo& partition,
                               std::span<const BrokerIndex> before,
                               std::span<const BrokerIndex> after);

// Whether rule 3 allows an unforced move of the replica on `from` to some broker of this rack.
[[nodiscard]] bool may_change_rack(const Problem& problem, const Layout& layout,
                                   PartitionIndex partition, BrokerIndex from, RackIndex rack);

// Whether rules 1 to 3 and the request allow an unforced move. Room is not checked.
[[nodiscard]] bool may_move(const Problem& problem, const Layout& layout, PartitionIndex partition,
                            BrokerIndex from, BrokerIndex to);

// Whether the request allows `broker`, which holds a replica, to be made the partition's leader.
[[nodiscard]] bool may_lead(const Problem& problem, PartitionIndex partition, BrokerIndex broker);

// Whether the list breaks rule 5.
[[nodiscard]] bool led_by_demoted(const Problem& problem, const Layout& layout,
                                  PartitionIndex partition);

// The leader once `to` has replaced `from`: leadership goes with the replica where rule 5 allows.
[[nodiscard]] BrokerIndex leader_after(const Problem& problem, const Layout& layout,
                                       PartitionIndex partition, BrokerIndex from, BrokerIndex to);

}  // namespace weir::balancer::planning
