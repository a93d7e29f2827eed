#pragma once

#include <vector>

#include "connectors/balancer/planner/problem.h"

namespace weir::balancer::planning {

// The load on every broker and the used bytes of every directory.
struct Usage {
  std::vector<Loads> nodes;
  std::vector<double> dirs;

  // Adds one partition as the layout places it, or with a sign of -1 takes it off.
  void add(const Problem& problem, const Layout& layout, Part part, double sign);
};

[[nodiscard]] Usage usage_of(const Problem& problem, const Layout& layout);

inline void add_replica(Loads& loads, const PartInfo& part, double size, double sign) {
  loads[kFill] = loads[kDisk] += sign * size;
  loads[kReplicas] += sign;
  loads[kNetworkIn] += sign * part.bytes_in;
}

inline void add_leader(Loads& loads, const PartInfo& part, int replicas, double sign) {
  loads[kLeaders] += sign;
  loads[kNetworkOut] += sign * part.sent_by_leader(replicas);
}

[[nodiscard]] inline int replica_count(std::span<const Node> nodes) {
  int count = 0;
  for (const Node node : nodes) count += node != kNone;
  return count;
}

[[nodiscard]] inline bool holds(std::span<const Node> nodes, Node wanted) {
  for (const Node node : nodes) {
    if (node == wanted) return true;
  }
  return false;
}

// Whether the slot's replica has to be copied: to a new broker, or to another directory.
[[nodiscard]] inline bool is_copied(const Problem& problem, const Layout& layout, Slot slot) {
  return layout.node[slot] != kNone && (layout.node[slot] != problem.start.node[slot] ||
                                        layout.dir_of(slot) != problem.start.dir_of(slot));
}

// The partitions that differ from the start.
[[nodiscard]] std::vector<Part> changed_parts(const Problem& problem, const Layout& layout);

// Puts one partition back as it was at the start.
void restore(const Problem& problem, Layout& layout, Part part);

// A layout of `later`, a problem of the same cluster after some changes, in the slots of `problem`.
[[nodiscard]] Layout carry_over(const Problem& problem, const Problem& later, const Layout& layout);

}  // namespace weir::balancer::planning
