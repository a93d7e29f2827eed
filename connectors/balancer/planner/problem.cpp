#include "connectors/balancer/planner/problem.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "connectors/balancer/model/broker_lookup.h"
#include "connectors/balancer/model/sites.h"
#include "connectors/balancer/model/topic_filter.h"
#include "connectors/balancer/planner/cpu.h"
#include "connectors/balancer/planner/demoted_leaders.h"
#include "connectors/balancer/planner/disks.h"
#include "connectors/balancer/planner/eligible.h"
#include "connectors/balancer/planner/failed_disks.h"
#include "connectors/balancer/planner/piles.h"
#include "connectors/balancer/planner/pinned_shares.h"
#include "connectors/balancer/planner/pools.h"
#include "connectors/balancer/planner/request.h"

namespace weir::balancer::planning {
namespace {

// No search fits a large cluster's replicas into a band of no width, and each further move gains
// less. It stops at the second of these.
constexpr double kNoTolerance = 1e-4;
constexpr double kNearTolerance = 0.01;

void add_brokers(Problem& problem, const Snapshot& snapshot) {
  const PlanOptions& options = problem.options;
  const auto allowed = [](const BrokerSet& only, BrokerId id) {
    return only.empty() || only.contains(id);
  };
  for (const Broker& described : snapshot.brokers) {
    BrokerInfo broker{.id = described.id,
                      .alive = described.alive,
                      .removed = options.remove_brokers.contains(described.id),
                      .demoted = options.demote_brokers.contains(described.id)};
    broker.member = broker.alive && !broker.removed;
    broker.leads = broker.member && !broker.demoted;
    broker.gives = broker.removed || allowed(options.from_brokers, described.id);
    broker.receives = broker.member && allowed(options.to_brokers, described.id);
    broker.other[kReplicas] = static_cast<double>(described.hidden_replicas);
    if (broker.member) problem.members.push_back(problem.brokers.end_index());
    problem.has_racks |= described.alive && !described.rack.empty();
    problem.brokers.push_back(broker);
  }
}

void add_racks(Problem& problem, const Snapshot& snapshot) {
  const std::vector<std::string_view> site_names = sites_of(snapshot.brokers);
  std::map<std::string_view, RackIndex> racks;
  std::map<std::string_view, SiteIndex> sites;
  for (const BrokerIndex at : problem.brokers.indexes()) {
    BrokerInfo& broker = problem.brokers[at];
    const std::string& name = broker_of(snapshot, at).rack;
    const bool has_name = problem.has_racks && !name.empty();
    const RackIndex next = problem.site_of.end_index();
    broker.rack = has_name ? racks.emplace(name, next).first->second : next;
    if (broker.rack == next) {
      const SiteIndex fresh(problem.site_count);
      problem.site_of.push_back(
          has_name ? sites.emplace(site_names[at.value()], fresh).first->second : fresh);
      problem.site_count += problem.site_of.back() == fresh;
      problem.eligible.rack_members.push_back(0);
    }
    problem.eligible.rack_members[broker.rack] += broker.member;
  }
  problem.has_sites = problem.site_count < problem.site_of.size();
}

// Shares go by a capacity only if it is known for every member.
void set_weights(Problem& problem, const Snapshot& snapshot) {
  const auto weigh = [&](Measure measure, auto capacity) {
    const bool known = std::ranges::all_of(problem.members, [&](BrokerIndex broker) {
      return std::invoke(capacity, broker_of(snapshot, broker)).value_or(0) > 0;
    });
    for (const BrokerIndex broker : problem.members) {
      problem.brokers[broker].weight[measure] =
          known ? static_cast<double>(*std::invoke(capacity, broker_of(snapshot, broker))) : 1;
    }
    return known;
  };
  const bool has_capacities = weigh(kDisk, &Broker::capacity_bytes);
  weigh(kReplicas, &Broker::capacity_bytes);
  for (const ResourceId resource : kResourceIds) {
    weigh(measure_of(resource), [&](const Broker& each) { return each.rate_capacities[resource]; });
  }
  for (BrokerInfo& broker : problem.brokers) broker.weight[kLeaders] = 1;
  problem.levels_free_space =
      !has_capacities && std::ranges::all_of(problem.members, [&](BrokerIndex broker) {
        return broker_of(snapshot, broker).free_bytes.has_value();
      });
}

bool is_untouchable(const Problem& problem, const Partition& partition,
                    std::span<const BrokerIndex> brokers) {
  bool any_alive = false;
  for (const BrokerIndex broker : brokers) {
    if (!problem.brokers[broker].alive && !problem.brokers[broker].removed) return true;
    any_alive |= problem.brokers[broker].alive;
  }
  return !any_alive || partition.reassigning();
}

void add_partition(Problem& problem, const Partition& partition, bool selected,
                   const BrokerLookup& lookup) {
  BySlot<BrokerIndex>& slots = problem.start.broker;
  PartitionInfo info{.size = static_cast<double>(partition.size_bytes.value_or(0)),
                     .first = slots.end_index(),
                     .topic = problem.topics.end_index(),
                     .factor = static_cast<std::int16_t>(partition.replicas.size())};
  for (const ResourceId resource : kResourceIds) {
    info.rates[resource] = partition.rates[resource].value_or(0);
    problem.has_rates[resource] |= partition.rates[resource].has_value();
  }
  for (const BrokerId id : partition.replicas) slots.emplace_back(lookup.find(id));
  if (!partition.offline.empty()) assign_to_failed_disks(problem, partition, info);
  info.width = info.factor;
  if (!selected || is_untouchable(problem, partition, problem.start.brokers_of(info))) {
    info.mobility = Mobility::kUntouchable;
  } else if (problem.has_sizes && !partition.size_bytes) {
    info.mobility = Mobility::kUnknownSize;
  } else if (problem.options.replication_factor) {
    info.factor = static_cast<std::int16_t>(*problem.options.replication_factor);
    info.width = std::max(info.width, info.factor);
    slots.resize(info.end());
  }
  problem.start.leader.push_back(slots[info.first]);
  problem.partitions.push_back(info);
}

void add_partitions(Problem& problem, const Snapshot& snapshot, const std::vector<bool>& selected) {
  std::size_t count = 0;
  for (const Topic& topic : snapshot.topics) {
    count += topic.partitions.size();
    problem.has_sizes =
        problem.has_sizes || std::ranges::any_of(topic.partitions, [](const Partition& partition) {
          return partition.size_bytes.has_value();
        });
  }
  problem.partitions.reserve(count);
  problem.start.leader.reserve(count);
  problem.start.broker.reserve(3 * count);
  const BrokerLookup lookup(snapshot.brokers);
  for (std::size_t topic = 0; topic < snapshot.topics.size(); ++topic) {
    const PartitionIndex first = problem.partitions.end_index();
    const bool may_change = selected[topic] && !snapshot.topics[topic].constrained;
    for (const Partition& partition : snapshot.topics[topic].partitions) {
      add_partition(problem, partition, may_change, lookup);
      add_replica_details(problem, snapshot, partition);
    }
    problem.topics.push_back({{first, problem.partitions.end_index()}, selected[topic]});
  }
}

void set_units(Problem& problem) {
  Loads total{};
  for (const PartitionInfo& partition : problem.partitions) {
    const double bytes = partition.factor * (problem.has_sizes ? partition.size : 1);
    total[kDisk] += bytes;
    total[kReplicas] += partition.factor;
    for (const Measure measure : kFollowerResources)
      total[measure] += partition.factor * partition.follower_load(measure);
    for (const Measure measure : kLeaderResources)
      total[measure] += partition.leader_load(measure, partition.factor);
  }
  const auto mean = [](double sum, double count) { return sum > 0 ? sum / count : 1; };
  problem.unit.fill(1);
  problem.unit[kDiskLimit] = problem.unit[kDisk] = mean(total[kDisk], total[kReplicas]);
  for (const Measure measure : kDataResources)
    problem.unit[measure] = mean(total[measure], total[kReplicas]);
  for (const Measure measure : kLeaderResources)
    problem.unit[measure] = mean(total[measure], static_cast<double>(problem.partitions.size()));
}

// The size of a typical replica, within limits. Where a few partitions hold nearly all data, the
// mean would rule out the many small moves that save most bytes.
double move_charge(const Problem& problem) {
  constexpr double kLeast = 0.05;
  constexpr double kMost = 0.5;
  if (!problem.has_sizes || !is_small(problem)) return kMost;
  std::vector<double> sizes;
  for (const PartitionInfo& partition : problem.partitions) sizes.push_back(partition.size);
  const auto median = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, median);
  return std::clamp(*median / problem.unit[kDisk], kLeast, kMost);
}

}  // namespace

bool Problem::wants(Measure measure) const { return std::ranges::count(measures, measure) > 0; }

bool Problem::precedes(Measure measure, Measure other) const {
  return std::ranges::find(measures, measure) < std::ranges::find(measures, other);
}

Problem make_problem(const Snapshot& snapshot, const PlanOptions& options) {
  return make_problem(snapshot, options, snapshot);
}

Problem make_problem(const Snapshot& snapshot, const PlanOptions& options, const Snapshot& origin) {
  Problem problem{.options = with_brokers_without_dirs(options, snapshot)};
  const std::vector<bool> selected =
      select_topics(snapshot, options.topics, options.topics_exclude);
  check_request(snapshot, problem.options, selected);
  add_brokers(problem, snapshot);
  add_racks(problem, snapshot);
  add_failed_disks(problem, origin);
  set_weights(problem, snapshot);
  add_dirs(problem, snapshot);
  add_partitions(problem, snapshot, selected);
  measure_disks(problem, snapshot);
  add_cpu(problem, snapshot);
  set_units(problem);
  exclude_former_holders(problem, origin);
  set_eligible_brokers(problem, snapshot);
  add_pools(problem);

  problem.options.goals = usable_goals(snapshot, problem);
  problem.measures.push_back(kDiskLimit);
  for (const Goal goal : *problem.options.goals) problem.measures.push_back(measure_of(goal));
  fit_shares_to_pins(problem);
  problem.move_charge = move_charge(problem);
  if (options.tolerance < kNoTolerance && !is_small(problem))
    problem.least_tolerance = kNearTolerance;
  find_large_topics(problem, snapshot);
  allow_for_demotions(problem);
  return problem;
}

}  // namespace weir::balancer::planning
