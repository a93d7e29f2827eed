#pragma once

#include <span>

#include "connectors/balancer/planner/spread.h"

// Checks of the rules on one replica list. Lists may have empty slots.
namespace weir::balancer::planning {

// Whether the partition may not keep a replica on the broker, which is removed or outside its pins.
[[nodiscard]] inline bool must_leave(const Problem& problem, const PartitionInfo& partition,
                                     BrokerIndex broker) {
  return broker != kNone &&
         (problem.brokers[broker].removed ||
          (problem.has_pins && !problem.eligible_for(partition).may_hold(broker)));
}

// Whether its leader is pinned to racks that have live brokers, and the list has none of those.
[[nodiscard]] bool lacks_leader_rack(const Problem& problem, const PartitionInfo& partition,
                                     std::span<const BrokerIndex> brokers);

// How many replicas must be added before the list has its replication factor, none that must
// leave, one where its leader is pinned, and is as well spread as the live racks allow.
[[nodiscard]] int moves_to_comply(const Problem& problem, const PartitionInfo& partition,
                                  std::span<const BrokerIndex> brokers);

// The same, but racks count only if this partition is to be repaired.
[[nodiscard]] int forced_moves(const Problem& problem, const PartitionInfo& partition,
                               std::span<const BrokerIndex> brokers);

// Whether rule 3 allows this change of list, given that the live racks may force some loss, and a
// replica stays where the leader is pinned. A list that is not `final` has more replicas to lose.
[[nodiscard]] bool keeps_racks(const Problem& problem, const PartitionInfo& partition,
                               std::span<const BrokerIndex> before,
                               std::span<const BrokerIndex> after, bool final = true);

// Whether rule 3 allows an unforced move of the replica on `from` to some broker of this rack.
[[nodiscard]] bool may_change_rack(const Problem& problem, const Layout& layout,
                                   PartitionIndex partition, BrokerIndex from, RackIndex rack);

// Whether rules 1 to 3, the pins and the request allow an unforced move. Room is not checked.
[[nodiscard]] bool may_move(const Problem& problem, const Layout& layout, PartitionIndex partition,
                            BrokerIndex from, BrokerIndex to);

// Whether the request and the pins allow `broker`, which holds a replica, to be made the leader.
[[nodiscard]] bool may_lead(const Problem& problem, PartitionIndex partition, BrokerIndex broker);

// Whether the list breaks rule 5.
[[nodiscard]] bool led_by_demoted(const Problem& problem, const Layout& layout,
                                  PartitionIndex partition);

// Whether the leader is outside the racks that it is pinned to, and a replica there could lead.
[[nodiscard]] bool led_against_pin(const Problem& problem, const Layout& layout,
                                   PartitionIndex partition);

// The leader once `to` has replaced `from`: leadership goes with the replica where rule 5 and the
// pins allow.
[[nodiscard]] BrokerIndex leader_after(const Problem& problem, const Layout& layout,
                                       PartitionIndex partition, BrokerIndex from, BrokerIndex to);

}  // namespace weir::balancer::planning
