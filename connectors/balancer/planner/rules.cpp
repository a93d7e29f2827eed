#include "connectors/balancer/planner/rules.h"

#include <algorithm>

#include "connectors/balancer/planner/failed_disks.h"
#include "connectors/balancer/planner/layout.h"

namespace weir::balancer::planning {
namespace {

// A quick test that passes nearly every list: all on members, and each in a rack of its own.
bool is_clearly_compliant(const Problem& problem, std::span<const BrokerIndex> brokers) {
  std::uint64_t racks = 0;
  for (const BrokerIndex broker : brokers) {
    if (broker == kNone || !problem.brokers[broker].member) return false;
    const std::uint64_t bit = std::uint64_t{1} << problem.brokers[broker].rack.value() % 64;
    if ((racks & bit) != 0) return false;
    racks |= bit;
  }
  return true;
}

// How many replicas on members come before position `at` in the same rack.
int earlier_in_rack(const Problem& problem, std::span<const BrokerIndex> brokers, std::size_t at) {
  const RackIndex rack = problem.brokers[brokers[at]].rack;
  int count = 0;
  for (const BrokerIndex broker : brokers.first(at)) {
    count +=
        broker != kNone && problem.brokers[broker].rack == rack && problem.brokers[broker].member;
  }
  return count;
}

}  // namespace

int count_in_rack(const Problem& problem, std::span<const BrokerIndex> brokers, RackIndex rack) {
  int count = 0;
  for (const BrokerIndex broker : brokers)
    count += broker != kNone && problem.brokers[broker].rack == rack;
  return count;
}

RackSpread spread_of(const Problem& problem, std::span<const BrokerIndex> brokers) {
  RackSpread spread;
  for (std::size_t at = 0; at < brokers.size(); ++at) {
    if (brokers[at] == kNone) continue;
    const int earlier =
        count_in_rack(problem, brokers.first(at), problem.brokers[brokers[at]].rack);
    spread.racks += earlier == 0;
    spread.most = std::max(spread.most, earlier + 1);
  }
  return spread;
}

int moves_to_comply(const Problem& problem, const PartitionInfo& partition,
                    std::span<const BrokerIndex> brokers) {
  const int factor = partition.factor;
  if (std::ssize(brokers) == factor && is_clearly_compliant(problem, brokers)) return 0;
  const EligibleBrokers& eligible = problem.eligible_for(partition);
  int racks = 0;
  int kept = 0;
  for (std::size_t at = 0; at < brokers.size(); ++at) {
    if (brokers[at] == kNone || !problem.brokers[brokers[at]].member) continue;
    const int earlier = earlier_in_rack(problem, brokers, at);
    racks += earlier == 0;
    kept += earlier < eligible.rack_limit[factor];
  }
  return std::max({0, factor - kept, std::min(factor, eligible.live_racks) - racks});
}

int forced_moves(const Problem& problem, const PartitionInfo& partition,
                 std::span<const BrokerIndex> brokers) {
  if (partition.mobility == Mobility::kUntouchable) return 0;
  if (problem.options.rack_repair && partition.mobility == Mobility::kMovable) {
    return moves_to_comply(problem, partition, brokers);
  }
  int kept = 0;
  for (const BrokerIndex broker : brokers)
    kept += broker != kNone && problem.brokers[broker].member;
  return std::max(0, partition.factor - kept);
}

bool keeps_racks(const Problem& problem, const PartitionInfo& partition,
                 std::span<const BrokerIndex> before, std::span<const BrokerIndex> after) {
  const EligibleBrokers& eligible = problem.eligible_for(partition);
  const int factor = replica_count(after);
  const RackSpread old = spread_of(problem, before);
  const RackSpread now = spread_of(problem, after);
  return now.racks >= std::min({old.racks, eligible.live_racks, factor}) &&
         now.most <= std::max(old.most, eligible.rack_limit[factor]);
}

bool may_change_rack(const Problem& problem, const Layout& layout, PartitionIndex partition,
                     BrokerIndex from, RackIndex rack) {
  const PartitionInfo& info = problem.partitions[partition];
  const std::span<const BrokerIndex> brokers = layout.brokers_of(info);
  const RackIndex own = problem.brokers[from].rack;
  if (own == rack) return true;
  if (info.factor > problem.eligible.live_racks) return false;  // Each site keeps its count.
  // The replica joins a rack that then holds no more than the one that it leaves did.
  return count_in_rack(problem, brokers, rack) < count_in_rack(problem, brokers, own);
}

bool may_move(const Problem& problem, const Layout& layout, PartitionIndex partition,
              BrokerIndex from, BrokerIndex to) {
  const PartitionInfo& info = problem.partitions[partition];
  const std::span<const BrokerIndex> brokers = layout.brokers_of(info);
  const BrokerInfo& source = problem.brokers[from];
  const BrokerInfo& destination = problem.brokers[to];
  if (!destination.member || holds(brokers, to)) return false;
  if (info.reduced_eligible != 0 &&
      (holds(problem.eligible_for(info).excluded, to) || holds_failed_disk(problem, brokers))) {
    return false;
  }
  if (!source.gives || !destination.receives || info.mobility != Mobility::kMovable) {
    // A planned move may still be sent elsewhere, or be taken back.
    const std::span<const BrokerIndex> start = problem.start.brokers_of(info);
    const bool may_give =
        (source.gives && info.mobility == Mobility::kMovable) || !holds(start, from);
    if (!may_give || !(destination.receives || holds(start, to))) return false;
  }
  return may_change_rack(problem, layout, partition, from, destination.rack);
}

bool may_lead(const Problem& problem, PartitionIndex partition, BrokerIndex broker) {
  const BrokerInfo& first = problem.brokers[problem.start.leader[partition]];
  const BrokerInfo& next = problem.brokers[broker];
  return next.leads && (&next == &first || !first.leads || (first.gives && next.receives));
}

bool led_by_demoted(const Problem& problem, const Layout& layout, PartitionIndex partition) {
  const PartitionInfo& info = problem.partitions[partition];
  return problem.brokers[layout.leader[partition]].demoted &&
         info.mobility != Mobility::kUntouchable &&
         std::ranges::any_of(layout.brokers_of(info), [&](BrokerIndex broker) {
           return broker != kNone && problem.brokers[broker].leads;
         });
}

BrokerIndex leader_after(const Problem& problem, const Layout& layout, PartitionIndex partition,
                         BrokerIndex from, BrokerIndex to) {
  BrokerIndex leader = layout.leader[partition] == from ? to : layout.leader[partition];
  if (leader != kNone && problem.brokers[leader].leads) return leader;
  for (const BrokerIndex held : layout.brokers_of(problem.partitions[partition])) {
    const BrokerIndex broker = held == from ? to : held;
    if (broker == kNone) continue;
    if (problem.brokers[broker].leads) return broker;
    if (leader == kNone) leader = broker;
  }
  return leader;
}

}  // namespace weir::balancer::planning
