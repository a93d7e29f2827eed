#pragma once

#include <span>

#include "connectors/balancer/planner/problem.h"

// The rules as questions about one replica list. Lists may have empty slots.
namespace weir::balancer::planning {

struct RackSpread {
  int racks = 0;
  int most = 0;  // The largest count in one rack.
};
[[nodiscard]] RackSpread spread_of(const Problem& problem, std::span<const Node> nodes);

[[nodiscard]] int count_in_rack(const Problem& problem, std::span<const Node> nodes, int rack);

// How many replicas must be added before the list has the part's factor, none on a removed broker,
// and is as well spread as the live racks allow.
[[nodiscard]] int moves_to_sound(const Problem& problem, const PartInfo& part,
                                 std::span<const Node> nodes);

// The same, but racks count only if this partition is to be repaired.
[[nodiscard]] int forced_moves(const Problem& problem, const PartInfo& part,
                               std::span<const Node> nodes);

// Whether rule 3 allows this change of list, given that the live racks may force some loss.
[[nodiscard]] bool keeps_racks(const Problem& problem, const PartInfo& part,
                               std::span<const Node> before, std::span<const Node> after);

// Whether rule 3 allows an unforced move of the replica on `from` to some broker of this rack.
[[nodiscard]] bool may_change_rack(const Problem& problem, const Layout& layout, Part part,
                                   Node from, int rack);

// Whether rules 1 to 3 and the request allow an unforced move. Room is not checked.
[[nodiscard]] bool may_move(const Problem& problem, const Layout& layout, Part part, Node from,
                            Node to);

// Whether the request allows `node`, which holds a replica, to be made the partition's leader.
[[nodiscard]] bool may_lead(const Problem& problem, Part part, Node node);

// Whether the list breaks rule 5.
[[nodiscard]] bool led_by_demoted(const Problem& problem, const Layout& layout, Part part);

// Who leads once `to` has replaced `from`: leadership goes with the replica where rule 5 allows.
[[nodiscard]] Node leader_after(const Problem& problem, const Layout& layout, Part part, Node from,
                                Node to);

}  // namespace weir::balancer::planning
