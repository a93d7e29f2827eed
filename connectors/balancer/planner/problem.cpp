#include "connectors/balancer/planner/problem.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "connectors/balancer/model/broker_lookup.h"
#include "connectors/balancer/model/topic_filter.h"
#include "connectors/balancer/planner/cpu.h"
#include "connectors/balancer/planner/disks.h"
#include "connectors/balancer/planner/failed_disks.h"
#include "connectors/balancer/planner/request.h"

namespace weir::balancer::planning {
namespace {

// With this much of the bytes in partitions that span every rack, racks are levelled one by one.
constexpr double kAllRacksShare = 0.9;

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
  std::map<std::string_view, RackIndex> named;
  ByRack<bool> stays;
  for (const BrokerIndex at : problem.brokers.indexes()) {
    BrokerInfo& broker = problem.brokers[at];
    const std::string& name = broker_of(snapshot, at).rack;
    const bool has_name = problem.has_racks && !name.empty();
    const RackIndex next = stays.end_index();
    broker.rack = has_name ? named.emplace(name, next).first->second : next;
    stays.resize(std::max(next, broker.rack + 1));
    problem.eligible.rack_members.resize(stays.end_index());
    problem.eligible.rack_members[broker.rack] += broker.member;
    if (has_name && !broker.removed) stays[broker.rack] = true;
  }
  for (const RackIndex rack : stays.indexes()) {
    problem.eligible.live_racks += problem.eligible.rack_members[rack] > 0;
    problem.down_racks += problem.eligible.rack_members[rack] == 0 && stays[rack];
  }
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

// Sets the units, and tells whether nearly all bytes are in partitions that span every rack.
bool weigh_partitions(Problem& problem) {
  Loads total{};
  double spanning = 0;
  std::int32_t widest = 0;
  problem.racks_are_closed = problem.options.rack_repair;
  for (const PartitionInfo& partition : problem.partitions) {
    const double bytes = partition.factor * (problem.has_sizes ? partition.size : 1);
    total[kDisk] += bytes;
    total[kReplicas] += partition.factor;
    for (const Measure measure : kFollowerResources)
      total[measure] += partition.factor * partition.follower_load(measure);
    for (const Measure measure : kLeaderResources)
      total[measure] += partition.leader_load(measure, partition.factor);
    widest = std::max<std::int32_t>(widest, partition.width);
    if (partition.factor >= problem.eligible.live_racks) spanning += bytes;
    problem.racks_are_closed &= partition.factor >= problem.eligible.live_racks;
  }
  const auto mean = [](double sum, double count) { return sum > 0 ? sum / count : 1; };
  problem.unit.fill(1);
  problem.unit[kDiskLimit] = problem.unit[kDisk] = mean(total[kDisk], total[kReplicas]);
  for (const Measure measure : kDataResources)
    problem.unit[measure] = mean(total[measure], total[kReplicas]);
  for (const Measure measure : kLeaderResources)
    problem.unit[measure] = mean(total[measure], static_cast<double>(problem.partitions.size()));
  problem.eligible.rack_limit.resize(widest + 1);
  return spanning >= kAllRacksShare * total[kDisk];
}

// ceil(factor / racks), or more where a rack has too few brokers to take its part.
void set_rack_limits(EligibleBrokers& eligible) {
  const auto places = [&](std::int32_t limit) {
    std::int32_t sum = 0;
    for (const std::int32_t members : eligible.rack_members) sum += std::min(members, limit);
    return sum;
  };
  std::int32_t limit = 1;
  for (std::int32_t factor = 0; factor < std::ssize(eligible.rack_limit); ++factor) {
    while (limit < factor && places(limit) < factor) ++limit;
    eligible.rack_limit[factor] = limit;
  }
}

void add_pools(Problem& problem, bool by_rack) {
  std::map<RackIndex, PoolIndex> pool_of;
  for (const BrokerIndex member : problem.members) {
    BrokerInfo& broker = problem.brokers[member];
    broker.pool = pool_of.emplace(by_rack ? broker.rack : RackIndex(0), problem.pools.end_index())
                      .first->second;
    problem.pools.resize(PoolIndex(pool_of.size()));
    problem.pools[broker.pool].push_back(member);
  }
}

}  // namespace

bool Problem::wants(Measure measure) const { return std::ranges::count(measures, measure) > 0; }

Problem make_problem(const Snapshot& snapshot, const PlanOptions& options) {
  return make_problem(snapshot, options, snapshot);
}

Problem make_problem(const Snapshot& snapshot, const PlanOptions& options, const Snapshot& origin) {
  Problem problem{.options = options};
  const std::vector<bool> selected =
      select_topics(snapshot, options.topics, options.topics_exclude);
  check_request(snapshot, options, selected);
  add_brokers(problem, snapshot);
  add_racks(problem, snapshot);
  add_failed_disks(problem, origin);
  set_weights(problem, snapshot);
  add_dirs(problem, snapshot);
  add_partitions(problem, snapshot, selected);
  measure_disks(problem, snapshot);
  add_cpu(problem, snapshot);
  add_pools(problem, weigh_partitions(problem));
  exclude_former_holders(problem, origin);
  set_rack_limits(problem.eligible);
  for (EligibleBrokers& eligible : problem.reduced_eligible) set_rack_limits(eligible);

  problem.options.goals = usable_goals(snapshot, problem);
  problem.measures.push_back(kDiskLimit);
  for (const Goal goal : *problem.options.goals) problem.measures.push_back(measure_of(goal));
  return problem;
}

}  // namespace weir::balancer::planning
