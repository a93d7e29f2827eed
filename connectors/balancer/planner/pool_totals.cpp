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
CountRange final_count(const Problem& problem, const PartitionInfo& partition, PoolIndex pool,
                       int held, int members, bool compliant) {
  if (partition.mobility == Mobility::kUntouchable) return {held, held};
  if (problem.pools.size() == 1) return {partition.factor, partition.factor};
  const EligibleBrokers& eligible = problem.eligible_for(problem.topics[partition.topic]);
  const int elsewhere = static_cast<int>(eligible.members.size()) - members;
  const CountRange any{std::clamp(partition.factor - elsewhere, 0, members),
                       std::min<int>(partition.factor, members)};
  if (members == 0 || elsewhere == 0) return any;
  if (partition.mobility == Mobility::kUnknownSize) {
    if (!eligible.permits.empty()) return any;
    return {held, held + forced_moves(problem, partition, problem.start.brokers_of(partition))};
  }
  const bool by_site = problem.pool_kinds[pool] == PoolKind::kSite || !problem.has_sites;
  const bool spans_all = partition.factor >= (by_site ? eligible.live_sites : eligible.live_racks);
  const bool lost_a_disk = !problem.eligible_for(partition).excluded.empty();
  if (compliant && spans_all && by_site) return {held, held};
  if (!compliant && (!problem.options.rack_repair || lost_a_disk)) return any;
  const RackSpread& best = eligible.best[partition.factor];
  return {by_site ? spans_all : best.racks == eligible.live_racks,
          std::min(by_site ? best.most_in_site : best.most, members)};
}

// For each set of pins, counted as `TopicInfo::reduced_eligible`, its members in each pool.
std::vector<ByPool<int>> members_by_pool(const Problem& problem) {
  std::vector<ByPool<int>> all;
  for (std::size_t number = 0; number <= problem.reduced_eligible.size(); ++number) {
    ByPool<int>& counts = all.emplace_back(problem.pools.size());
    for (const BrokerIndex broker : problem.eligible_at(static_cast<std::uint16_t>(number)).members)
      ++counts[problem.brokers[broker].pool];
  }
  return all;
}

void add_partition(const Problem& problem, const PartitionInfo& partition,
                   const ByPool<int>& members, ByPool<TotalRange>& totals) {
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
    const CountRange count = final_count(problem, partition, pool, held, members[pool], compliant);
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
  const std::vector<ByPool<int>> members = members_by_pool(problem);
  for (const TopicInfo& topic : problem.topics) {
    for (const PartitionInfo& partition : problem.partitions.slice(topic.partitions))
      add_partition(problem, partition, members[topic.reduced_eligible], totals);
  }
  return totals;
}

}  // namespace weir::balancer::planning
