#include "connectors/balancer/planner/rules.h"

#include <algorithm>

#include <boost/container/small_vector.hpp>

#include "connectors/balancer/planner/failed_disks.h"
#include "connectors/balancer/planner/layout.h"

namespace weir::balancer::planning {
namespace {

// A quick test that passes nearly every list: all on members, and each in a site of its own.
bool is_clearly_compliant(const Problem& problem, std::span<const BrokerIndex> brokers) {
  std::uint64_t sites = 0;
  for (const BrokerIndex broker : brokers) {
    if (broker == kNone || !problem.brokers[broker].member) return false;
    const SiteIndex site = problem.site_of[problem.brokers[broker].rack];
    const std::uint64_t bit = std::uint64_t{1} << site.value() % 64;
    if ((sites & bit) != 0) return false;
    sites |= bit;
  }
  return true;
}

bool may_stay(const Problem& problem, const EligibleBrokers& eligible, BrokerIndex broker) {
  return broker != kNone && problem.brokers[broker].member && eligible.may_hold(broker);
}

bool leads_by_pin(const Problem& problem, const EligibleBrokers& eligible, BrokerIndex broker) {
  return broker != kNone && problem.brokers[broker].leads && eligible.may_lead(broker);
}

// An unforced move must leave a replica that is as fit to lead under the pin as the one it takes.
bool keeps_pinned_leader(const Problem& problem, const EligibleBrokers& eligible,
                         std::span<const BrokerIndex> brokers, BrokerIndex from, BrokerIndex to) {
  const auto fitness = [&](BrokerIndex broker) {
    if (broker == kNone || !eligible.may_lead(broker)) return 0;
    return 1 + problem.brokers[broker].member + problem.brokers[broker].leads;
  };
  return std::ranges::any_of(brokers, [&](BrokerIndex held) {
    return fitness(held == from ? to : held) >= fitness(from);
  });
}

}  // namespace

bool lacks_leader_rack(const Problem& problem, const PartitionInfo& partition,
                       std::span<const BrokerIndex> brokers) {
  const EligibleBrokers& eligible = problem.eligible_for(partition);
  return !eligible.leader_racks.empty() && std::ranges::none_of(brokers, [&](BrokerIndex broker) {
    return may_stay(problem, eligible, broker) && eligible.may_lead(broker);
  });
}

int moves_to_comply(const Problem& problem, const PartitionInfo& partition,
                    std::span<const BrokerIndex> brokers) {
  const int factor = partition.factor;
  const EligibleBrokers& eligible = problem.eligible_for(partition);
  if (std::ssize(brokers) == factor && eligible.permits.empty() &&
      is_clearly_compliant(problem, brokers))
    return 0;
  const auto moves_beside = [&](RackIndex extra) {
    boost::container::small_vector<RackIndex, 8> racks;
    if (extra != kNone) racks.push_back(extra);
    for (const BrokerIndex broker : brokers) {
      if (may_stay(problem, eligible, broker)) racks.push_back(problem.brokers[broker].rack);
    }
    return moves_to_spread(problem, eligible, factor, {racks.data(), racks.size()});
  };
  if (!lacks_leader_rack(problem, partition, brokers)) return moves_beside(kNone);
  int fewest = factor;
  for (const RackIndex rack : eligible.leader_racks)
    fewest = std::min(fewest, 1 + moves_beside(rack));
  return fewest;
}

int forced_moves(const Problem& problem, const PartitionInfo& partition,
                 std::span<const BrokerIndex> brokers) {
  if (partition.mobility == Mobility::kUntouchable) return 0;
  if (problem.options.rack_repair && partition.mobility == Mobility::kMovable) {
    return moves_to_comply(problem, partition, brokers);
  }
  int kept = 0;
  for (const BrokerIndex broker : brokers)
    kept += may_stay(problem, problem.eligible_for(partition), broker);
  return std::max<int>(lacks_leader_rack(problem, partition, brokers), partition.factor - kept);
}

bool keeps_racks(const Problem& problem, const PartitionInfo& partition,
                 std::span<const BrokerIndex> before, std::span<const BrokerIndex> after,
                 bool final) {
  const EligibleBrokers& eligible = problem.eligible_for(partition);
  const auto may_lead = [&](BrokerIndex broker) {
    return broker != kNone && eligible.may_lead(broker);
  };
  if (!eligible.leader_racks.empty() && std::ranges::any_of(before, may_lead) &&
      std::ranges::none_of(after, may_lead))
    return false;
  const auto lingers = [&](BrokerIndex broker) { return must_leave(problem, partition, broker); };
  if (!final || std::ranges::none_of(after, lingers))
    return keeps_spread(problem, eligible.rack_members, before, after);
  ByRack<std::int32_t> members = eligible.rack_members;
  for (const BrokerIndex broker : after) {
    if (lingers(broker)) ++members[problem.brokers[broker].rack];
  }
  // The brokers that stay for now may have let each site keep its count.
  if (partition.factor > eligible.live_sites && shifts_site_counts(problem, members, before, after))
    return false;
  return keeps_spread(problem, members, before, after);
}

bool may_change_rack(const Problem& problem, const Layout& layout, PartitionIndex partition,
                     BrokerIndex from, RackIndex rack) {
  const PartitionInfo& info = problem.partitions[partition];
  const std::span<const BrokerIndex> brokers = layout.brokers_of(info);
  const RackIndex own = problem.brokers[from].rack;
  if (own == rack) return true;
  // The replica joins a site, and a rack, that then holds no more than the one that it leaves did.
  if (const SiteIndex site = problem.site_of[rack]; site != problem.site_of[own]) {
    const EligibleBrokers& eligible =
        problem.has_pins ? problem.eligible_for(problem.topics[info.topic]) : problem.eligible;
    if (info.factor > eligible.live_sites) return false;  // Each site keeps its count.
    if (problem.has_sites && count_in_site(problem, brokers, site) >=
                                 count_in_site(problem, brokers, problem.site_of[own]))
      return false;
  }
  return count_in_rack(problem, brokers, rack) < count_in_rack(problem, brokers, own);
}

bool may_move(const Problem& problem, const Layout& layout, PartitionIndex partition,
              BrokerIndex from, BrokerIndex to) {
  const PartitionInfo& info = problem.partitions[partition];
  const std::span<const BrokerIndex> brokers = layout.brokers_of(info);
  const BrokerInfo& source = problem.brokers[from];
  const BrokerInfo& destination = problem.brokers[to];
  if (!destination.member || holds(brokers, to)) return false;
  if (info.reduced_eligible != 0) {
    const EligibleBrokers& eligible = problem.eligible_for(info);
    if (!eligible.may_hold(to) || holds(eligible.excluded, to)) return false;
    if (holds_failed_disk(problem, brokers)) return false;
    if (eligible.pins_leaders && !keeps_pinned_leader(problem, eligible, brokers, from, to))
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
  if (problem.has_pins && !problem.eligible_for(problem.partitions[partition]).may_lead(broker))
    return false;
  return problem.brokers[broker].leads;
}

bool led_by_demoted(const Problem& problem, const Layout& layout, PartitionIndex partition) {
  const PartitionInfo& info = problem.partitions[partition];
  return problem.brokers[layout.leader[partition]].demoted &&
         info.mobility != Mobility::kUntouchable &&
         std::ranges::any_of(layout.brokers_of(info), [&](BrokerIndex broker) {
           return broker != kNone && problem.brokers[broker].leads;
         });
}

bool led_against_pin(const Problem& problem, const Layout& layout, PartitionIndex partition) {
  if (!problem.has_pins) return false;
  const PartitionInfo& info = problem.partitions[partition];
  const EligibleBrokers& eligible = problem.eligible_for(info);
  return !eligible.may_lead(layout.leader[partition]) && info.mobility != Mobility::kUntouchable &&
         std::ranges::any_of(layout.brokers_of(info), [&](BrokerIndex broker) {
           return leads_by_pin(problem, eligible, broker);
         });
}

BrokerIndex leader_after(const Problem& problem, const Layout& layout, PartitionIndex partition,
                         BrokerIndex from, BrokerIndex to) {
  BrokerIndex leader = layout.leader[partition] == from ? to : layout.leader[partition];
  if (problem.has_pins) {
    const PartitionInfo& info = problem.partitions[partition];
    const EligibleBrokers& eligible = problem.eligible_for(info);
    if (leads_by_pin(problem, eligible, leader)) return leader;
    for (const BrokerIndex held : layout.brokers_of(info)) {
      const BrokerIndex broker = held == from ? to : held;
      if (leads_by_pin(problem, eligible, broker)) return broker;
    }
  }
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
