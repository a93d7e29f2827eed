#include "connectors/balancer/planner/pools.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

namespace weir::balancer::planning {
namespace {

// With this much of the bytes in partitions that span every rack, racks are levelled one by one.
constexpr double kAllRacksShare = 0.9;

// Brokers between which the pins let load pass, with the bytes that they may hold.
struct Part {
  std::set<RackIndex> racks;
  std::set<SiteIndex> sites;
  double bytes = 0;
  double in_every_rack = 0;
  double in_every_site = 0;
  double confined = 0;  // Left out of the others: they fill a few racks, and can use no other.

  void add(const EligibleBrokers& eligible, int factor, double more) {
    const bool fills_racks = eligible.best[factor].racks == eligible.live_racks;
    if (fills_racks && eligible.live_racks < std::ssize(racks)) {
      confined += more;
      return;
    }
    bytes += more;
    if (fills_racks) in_every_rack += more;
    if (eligible.best[factor].sites == std::ssize(sites)) in_every_site += more;
  }

  [[nodiscard]] PoolKind kind() const {
    if (bytes == 0 && confined > 0) return PoolKind::kAll;
    if (in_every_rack >= kAllRacksShare * bytes) return PoolKind::kRack;
    return in_every_site >= kAllRacksShare * bytes ? PoolKind::kSite : PoolKind::kAll;
  }
};

ByBroker<std::int32_t> parts_of(const Problem& problem) {
  if (!problem.has_pins) return ByBroker<std::int32_t>(problem.brokers.size(), 0);
  std::set<std::uint16_t> used;
  for (const TopicInfo& topic : problem.topics) used.insert(topic.reduced_eligible);
  std::vector<std::vector<BrokerIndex>> groups;
  for (const std::uint16_t number : used) groups.push_back(problem.eligible_at(number).members);
  return connected(problem, groups);
}

}  // namespace

ByBroker<std::int32_t> connected(const Problem& problem,
                                 const std::vector<std::vector<BrokerIndex>>& groups) {
  ByBroker<std::int32_t> numbers(problem.brokers.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  for (const std::vector<BrokerIndex>& group : groups) {
    std::vector<bool> joined(numbers.size());
    for (const BrokerIndex broker : group) joined[numbers[broker]] = true;
    for (std::int32_t& number : numbers) {
      if (joined[number]) number = group.front().value();
    }
  }
  return numbers;
}

void add_pools(Problem& problem) {
  const ByBroker<std::int32_t> part_of = parts_of(problem);
  std::vector<Part> parts(problem.brokers.size());
  for (const BrokerIndex member : problem.members) {
    const RackIndex rack = problem.brokers[member].rack;
    parts[part_of[member]].racks.insert(rack);
    parts[part_of[member]].sites.insert(problem.site_of[rack]);
  }
  problem.racks_are_closed = problem.options.rack_repair && !problem.has_sites;
  for (const TopicInfo& topic : problem.topics) {
    const EligibleBrokers& eligible = problem.eligible_for(topic);
    if (eligible.members.empty()) continue;
    Part& part = parts[part_of[eligible.members.front()]];
    for (const PartitionInfo& partition : problem.partitions.slice(topic.partitions)) {
      part.add(eligible, partition.factor,
               partition.factor * (problem.has_sizes ? partition.size : 1));
      problem.racks_are_closed &= partition.factor >= eligible.live_racks;
    }
  }

  std::map<std::pair<std::int32_t, std::int32_t>, PoolIndex> pool_of;
  for (const BrokerIndex member : problem.members) {
    BrokerInfo& broker = problem.brokers[member];
    const PoolKind kind = parts[part_of[member]].kind();
    const std::int32_t place = kind == PoolKind::kRack   ? broker.rack.value()
                               : kind == PoolKind::kSite ? problem.site_of[broker.rack].value()
                                                         : 0;
    const auto [entry, is_new] =
        pool_of.emplace(std::pair(part_of[member], place), problem.pools.end_index());
    if (is_new) {
      problem.pools.emplace_back();
      problem.pool_kinds.push_back(kind);
    }
    broker.pool = entry->second;
    broker.pin_set.fill(part_of[member]);
    problem.pools[broker.pool].push_back(member);
  }
}

}  // namespace weir::balancer::planning
