#include "connectors/balancer/planner/pool_totals.h"

#include <algorithm>

#include "connectors/balancer/planner/layout.h"
#include "connectors/balancer/planner/rules.h"

namespace weir::balancer::planning {
namespace {

struct CountRange {
  int least = 0;
  int most = 0;
};

// How many of the partition's replicas the pool can end with, of which it holds `held` now.
CountRange final_count(const Problem& problem, const PartitionInfo& partition, int held,
                       int members, bool compliant) {
  if (partition.mobility == Mobility::kUntouchable) return {held, held};
  if (problem.pools.size() == 1) return {partition.factor, partition.factor};
  if (partition.mobility == Mobility::kUnknownSize) {
    return {held, held + forced_moves(problem, partition, problem.start.brokers_of(partition))};
  }
  if (compliant && partition.factor >= problem.eligible.live_racks) return {held, held};
  if (!compliant && (!problem.options.rack_repair || partition.reduced_eligible != 0))
    return {0, std::min<int>(partition.factor, members)};
  return {partition.factor >= problem.eligible.live_racks,
          std::min(problem.eligible.rack_limit[partition.factor], members)};
}

void add_partition(const Problem& problem, const PartitionInfo& partition,
                   ByPool<TotalRange>& totals) {
  const std::span<const BrokerIndex> brokers = problem.start.brokers_of(partition);
  const bool compliant = problem.pools.size() > 1 && replica_count(brokers) == partition.factor &&
                         moves_to_comply(problem, partition, brokers) == 0;
  for (const PoolIndex pool : totals.indexes()) {
    int held = 0;
    double savings = 0;  // By how much the pool's replicas are smaller than a copy.
    for (const SlotIndex slot : partition.slots()) {
      const BrokerIndex broker = problem.start.broker[slot];
      if (broker == kNone || problem.brokers[broker].pool != pool) continue;
      ++held;
      savings += partition.size - problem.size_on(partition, slot, broker);
    }
    const auto members = static_cast<int>(problem.pools[pool].size());
    const CountRange count = final_count(problem, partition, held, members, compliant);
    TotalRange& total = totals[pool];
    add_replica(total.least, partition, partition.size, count.least);
    add_replica(total.most, partition, partition.size, count.most);
    total.least[kDisk] -= std::min(savings, count.least * partition.size);
    if (partition.mobility == Mobility::kUntouchable) total.most[kDisk] -= savings;
  }
}

}  // namespace

ByPool<TotalRange> final_totals(const Problem& problem) {
  ByPool<TotalRange> totals(problem.pools.size());
  for (const BrokerIndex broker : problem.members) {
    TotalRange& total = totals[problem.brokers[broker].pool];
    for (const Measure measure : kBrokerMeasures) {
      total.most[measure] = total.least[measure] += problem.brokers[broker].other[measure];
    }
  }
  for (const PartitionInfo& partition : problem.partitions)
    add_partition(problem, partition, totals);
  return totals;
}

}  // namespace weir::balancer::planning
