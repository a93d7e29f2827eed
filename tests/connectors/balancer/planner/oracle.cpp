#include "tests/connectors/balancer/planner/oracle.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "connectors/balancer/verify/verify.h"

namespace weir::balancer::testing {
namespace {

using Pool = std::vector<const Broker*>;

bool is_about_leaders(Goal goal) { return goal == Goal::kLeaders || goal == goal_of(kNetworkOut); }

double load_from(const Partition& partition, std::size_t at, Goal goal) {
  const double in = partition.rates[kNetworkIn].value_or(0);
  if (is_about_leaders(goal) && at > 0) return 0;
  if (goal == Goal::kDisk) return static_cast<double>(partition.replica_size(at).value_or(0));
  if (goal == goal_of(kNetworkIn)) return in;
  if (goal != goal_of(kNetworkOut)) return 1;
  return partition.rates[kNetworkOut].value_or(0) +
         static_cast<double>(partition.replicas.size() - 1) * in;
}

double load_on(const Snapshot& snapshot, const Broker& broker, Goal goal) {
  if (goal == Goal::kDisk && broker.free_bytes) {
    return static_cast<double>(broker.capacity_bytes.value_or(0) - *broker.free_bytes);
  }
  auto load = static_cast<double>(goal == Goal::kDisk       ? broker.hidden_bytes
                                  : goal == Goal::kReplicas ? broker.hidden_replicas
                                                            : 0);
  for (const Topic& topic : snapshot.topics) {
    for (const Partition& partition : topic.partitions) {
      for (std::size_t at = 0; at < partition.replicas.size(); ++at) {
        if (partition.replicas[at] == broker.id) load += load_from(partition, at, goal);
      }
    }
  }
  return load;
}

std::vector<Pool> pools_of(const Snapshot& snapshot, const PlanOptions& options, Goal goal) {
  Pool all;
  std::map<std::string, Pool> racks;
  for (const Broker& broker : snapshot.brokers) {
    if (!broker.alive || options.remove_brokers.contains(broker.id)) continue;
    if (is_about_leaders(goal) && options.demote_brokers.contains(broker.id)) continue;
    all.push_back(&broker);
    racks[broker.rack.empty() ? std::to_string(format_as(broker.id)) : broker.rack].push_back(
        &broker);
  }
  std::array<double, 2> bytes{};  // In the other partitions, and in those that span every rack.
  std::array<double, 2> counts{};
  bool has_sizes = false;
  for (const Topic& topic : snapshot.topics) {
    for (const Partition& partition : topic.partitions) {
      const std::size_t factor = partition.replicas.size();
      has_sizes |= partition.size_bytes.has_value();
      bytes[factor >= racks.size()] +=
          static_cast<double>(factor * partition.size_bytes.value_or(0));
      counts[factor >= racks.size()] += static_cast<double>(factor);
    }
  }
  const auto [other, spanning] = has_sizes ? bytes : counts;
  if (is_about_leaders(goal) || spanning < 0.9 * (spanning + other)) return {all};
  std::vector<Pool> pools;
  for (const auto& [rack, pool] : racks) pools.push_back(pool);
  return pools;
}

// Every list that the verifier accepts for the partition and finds nothing left to repair in.
std::vector<PlanEntry> lawful_lists(const Snapshot& snapshot, const PlanOptions& options,
                                    const Topic& topic, const Partition& partition) {
  const std::string name = topic.name + "-" + std::to_string(partition.index);
  const PlanEntry stay{topic.name, partition.index, partition.replicas};
  const bool untouchable =
      std::ranges::count(options.topics_exclude, topic.name) > 0 ||
      std::ranges::none_of(partition.replicas,
                           [&](BrokerId id) { return snapshot.find_broker(id)->alive; }) ||
      std::ranges::any_of(partition.replicas, [&](BrokerId id) {
        return !snapshot.find_broker(id)->alive && !options.remove_brokers.contains(id);
      });
  if (untouchable) return {stay};

  // Down brokers cannot help with a repair, so the lists are checked as if they were leaving.
  PlanOptions live = options;
  for (const Broker& broker : snapshot.brokers) {
    if (!broker.alive) live.remove_brokers.insert(broker.id);
  }
  std::vector<PlanEntry> lists;
  for (unsigned set = 0; set < 1U << snapshot.brokers.size(); ++set) {
    PlanEntry entry{topic.name, partition.index};
    for (std::size_t at = 0; at < snapshot.brokers.size(); ++at) {
      const BrokerId id = snapshot.brokers[at].id;
      if ((set >> at & 1) == 0) continue;
      entry.replicas.push_back(id);
      if (std::ranges::count(partition.replicas, id) == 0) entry.bytes += partition.bytes_to_copy();
    }
    if (std::ssize(entry.replicas) !=
        options.replication_factor.value_or(std::ssize(partition.replicas)))
      continue;
    for (std::size_t leaders = options.pins.empty() ? 1 : entry.replicas.size(); leaders > 0;
         --leaders) {
      const Verdict verdict = verify_plan(apply_plan(snapshot, {entry}), {}, live);
      const bool unfinished = std::ranges::any_of(verdict.warnings, [&](const Finding& finding) {
        return finding.partition == name && (finding.rule != 3 || options.rack_repair);
      });
      if (!unfinished && find_breaches(snapshot, {entry}, live).empty()) {
        lists.push_back(entry);
        break;
      }
      std::ranges::rotate(entry.replicas, entry.replicas.begin() + 1);
    }
  }
  std::ranges::stable_sort(lists, {}, &PlanEntry::bytes);
  return lists;
}

void try_all(const Snapshot& snapshot, const std::function<bool(const Snapshot&)>& is_in_band,
             std::span<const std::vector<PlanEntry>> choices, std::int64_t bytes,
             std::optional<std::int64_t>& best) {
  if (choices.empty()) {
    if (is_in_band(snapshot)) best = bytes;
    return;
  }
  for (const PlanEntry& entry : choices.front()) {
    if (best && bytes + entry.bytes >= *best) return;
    try_all(apply_plan(snapshot, {entry}), is_in_band, choices.subspan(1), bytes + entry.bytes,
            best);
  }
}

}  // namespace

BrokerList out_of_band(const Snapshot& snapshot, const PlanOptions& options, Goal goal) {
  BrokerList outside;
  const auto weight = [&](const Broker* broker) {
    const bool by_disk = goal == Goal::kDisk || goal == Goal::kReplicas;
    return by_disk ? static_cast<double>(broker->capacity_bytes.value_or(1)) : 1;
  };
  for (const Pool& pool : pools_of(snapshot, options, goal)) {
    double total = 0;
    double weights = 0;
    for (const Broker* broker : pool) {
      total += load_on(snapshot, *broker, goal);
      weights += weight(broker);
    }
    for (const Broker* broker : pool) {
      const double share = total * weight(broker) / weights;
      double low = share - std::abs(share) * options.tolerance;
      double high = share + std::abs(share) * options.tolerance;
      if (goal == Goal::kReplicas || goal == Goal::kLeaders) {
        low = std::floor(low + 1e-9);
        high = std::ceil(high - 1e-9);
      }
      const double load = load_on(snapshot, *broker, goal);
      const double slack = 1e-9 * std::abs(share);
      if (load < low - slack || load > high + slack) outside.push_back(broker->id);
    }
  }
  std::ranges::sort(outside);
  return outside;
}

std::optional<std::int64_t> fewest_bytes(const Snapshot& snapshot, const PlanOptions& options) {
  return fewest_bytes(snapshot, options, [&](const Snapshot& placed) {
    const auto is_met = [&](Goal goal) { return out_of_band(placed, options, goal).empty(); };
    return std::ranges::all_of(*options.goals, is_met);
  });
}

std::optional<std::int64_t> fewest_bytes(const Snapshot& snapshot, const PlanOptions& options,
                                         const std::function<bool(const Snapshot&)>& is_in_band) {
  std::vector<std::vector<PlanEntry>> choices;
  for (const Topic& topic : snapshot.topics) {
    for (const Partition& partition : topic.partitions) {
      choices.push_back(lawful_lists(snapshot, options, topic, partition));
    }
  }
  std::optional<std::int64_t> best;
  try_all(snapshot, is_in_band, choices, 0, best);
  return best;
}

}  // namespace weir::balancer::testing
