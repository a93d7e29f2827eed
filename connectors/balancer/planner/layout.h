#pragma once

#include <vector>

#include "connectors/balancer/planner/problem.h"

namespace weir::balancer::planning {

// The load on every broker and the used bytes of every directory.
struct Usage {
  ByBroker<Loads> brokers;
  ByDir<double> dirs;

  // Adds one partition as the layout places it, or with a sign of -1 takes it off.
  void add(const Problem& problem, const Layout& layout, PartitionIndex partition, double sign);
};

[[nodiscard]] Usage usage_of(const Problem& problem, const Layout& layout);

inline void add_replica(Loads& loads, const PartitionInfo& partition, double size, double sign) {
  loads[kDiskLimit] = loads[kDisk] += sign * size;
  loads[kReplicas] += sign;
#pragma GCC unroll 4
  for (const Measure measure : kFollowerResources)
    loads[measure] += sign * partition.follower_load(measure);
}

inline void add_leader(Loads& loads, const PartitionInfo& partition, int replicas, double sign) {
  loads[kLeaders] += sign;
#pragma GCC unroll 4
  for (const Measure measure : kLeaderResources)
    loads[measure] += sign * partition.leader_load(measure, replicas);
}

[[nodiscard]] inline int replica_count(std::span<const BrokerIndex> brokers) {
  int count = 0;
  for (const BrokerIndex broker : brokers) count += broker != kNone;
  return count;
}

[[nodiscard]] inline bool holds(std::span<const BrokerIndex> brokers, BrokerIndex wanted) {
  for (const BrokerIndex broker : brokers) {
    if (broker == wanted) return true;
  }
  return false;
}

// Whether the slot's replica has to be copied: to a new broker, or to another directory.
[[nodiscard]] inline bool is_copied(const Problem& problem, const Layout& layout, SlotIndex slot) {
  return layout.broker[slot] != kNone && (layout.broker[slot] != problem.start.broker[slot] ||
                                          layout.dir_of(slot) != problem.start.dir_of(slot));
}

// The partitions that differ from the start.
[[nodiscard]] std::vector<PartitionIndex> changed_partitions(const Problem& problem,
                                                             const Layout& layout);

// Puts one partition back as it was at the start.
void restore(const Problem& problem, Layout& layout, PartitionIndex partition);

// A layout of `later`, a problem of the same cluster after some changes, in the slots of `problem`.
[[nodiscard]] Layout carry_over(const Problem& problem, const Problem& later, const Layout& layout);

}  // namespace weir::balancer::planning
