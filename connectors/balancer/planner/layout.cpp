#include "connectors/balancer/planner/layout.h"

#include <algorithm>

namespace weir::balancer::planning {

void Usage::add(const Problem& problem, const Layout& layout, PartitionIndex partition,
                double sign) {
  const PartitionInfo& info = problem.partitions[partition];
  int replicas = 0;
  for (const SlotIndex slot : info.slots()) {
    const BrokerIndex broker = layout.broker[slot];
    if (broker == kNone) continue;
    ++replicas;
    const double size = problem.size_on(info, slot, broker);
    add_replica(brokers[broker], info, size, sign);
    if (const DirIndex dir = layout.dir_of(slot); dir != kNone) dirs[dir] += sign * size;
  }
  add_leader(brokers[layout.leader[partition]], info, replicas, sign);
}

Usage usage_of(const Problem& problem, const Layout& layout) {
  Usage usage;
  for (const BrokerInfo& broker : problem.brokers) usage.brokers.push_back(broker.other);
  for (const DirInfo& dir : problem.dirs) usage.dirs.push_back(dir.other_bytes);
  for (const PartitionIndex partition : problem.partitions.indexes())
    usage.add(problem, layout, partition, +1);
  return usage;
}

std::vector<PartitionIndex> changed_partitions(const Problem& problem, const Layout& layout) {
  std::vector<PartitionIndex> changed;
  for (const PartitionIndex partition : problem.partitions.indexes()) {
    const PartitionInfo& info = problem.partitions[partition];
    bool differs = layout.leader[partition] != problem.start.leader[partition];
    for (const SlotIndex slot : info.slots()) {
      differs |= layout.broker[slot] != problem.start.broker[slot] ||
                 layout.dir_of(slot) != problem.start.dir_of(slot);
    }
    if (differs) changed.push_back(partition);
  }
  return changed;
}

void restore(const Problem& problem, Layout& layout, PartitionIndex partition) {
  const PartitionInfo& info = problem.partitions[partition];
  layout.leader[partition] = problem.start.leader[partition];
  for (const SlotIndex slot : info.slots()) {
    layout.broker[slot] = problem.start.broker[slot];
    if (!layout.dir.empty()) layout.dir[slot] = problem.start.dir[slot];
  }
}

Layout carry_over(const Problem& problem, const Problem& later, const Layout& layout) {
  Layout result{.broker = BySlot<BrokerIndex>(problem.start.broker.size()),
                .dir = BySlot<DirIndex>(problem.start.dir.size()),
                .leader = layout.leader};
  for (const PartitionIndex partition : problem.partitions.indexes()) {
    const PartitionInfo& info = problem.partitions[partition];
    const std::span<const BrokerIndex> before = problem.start.brokers_of(info);
    // Brokers that stay take their own slots, and then the new ones take those that are left.
    for (const bool staying : {true, false}) {
      for (const SlotIndex from : later.partitions[partition].slots()) {
        const BrokerIndex broker = layout.broker[from];
        if (broker == kNone || holds(before, broker) != staying) continue;
        const std::span<const BrokerIndex> list = staying ? before : result.brokers_of(info);
        const auto at = std::ranges::find(list, staying ? broker : kNone) - list.begin();
        result.broker[info.first + at] = broker;
        if (!result.dir.empty()) result.dir[info.first + at] = layout.dir[from];
      }
    }
  }
  return result;
}

}  // namespace weir::balancer::planning
