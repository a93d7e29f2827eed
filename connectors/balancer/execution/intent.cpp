#include "connectors/balancer/execution/intent.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "config/text.h"
#include "connectors/balancer/execution/view.h"
#include "connectors/balancer/model/broker_lookup.h"

namespace weir::balancer {
namespace {

struct Count {
  std::int64_t partitions = 0;
  std::string first;

  void add(const Topic& topic, const Partition& partition) {
    if (partitions++ == 0) first = fmt::format("{}-{}", topic.name, partition.index);
  }
  [[nodiscard]] std::string show(std::string_view noun) const {
    return fmt::format("{} ({}{})", count_of(partitions, noun), first,
                       partitions > 1 ? " and others" : "");
  }
};

struct BrokerRoles {
  Count holds;
  Count leads;
  Count preferred;  // Kafka hands these back to it by itself.
};

std::map<BrokerId, BrokerRoles> roles_in(const Snapshot& cluster) {
  std::map<BrokerId, BrokerRoles> roles;
  for (const Topic& topic : cluster.topics) {
    for (const Partition& partition : topic.partitions) {
      for (const BrokerId id : partition.replicas) roles[id].holds.add(topic, partition);
      if (partition.leader) roles[*partition.leader].leads.add(topic, partition);
      roles[partition.replicas.front()].preferred.add(topic, partition);
    }
  }
  return roles;
}

// Why the directory cannot be called empty, as the end of a sentence about its broker.
std::string fault_of(const BrokerDir& dir, const Snapshot& cluster, const FutureLogs& future_logs) {
  const Broker* broker = cluster.find_broker(dir.broker);
  if (broker == nullptr) return {};
  if (broker->log_dirs.empty()) return fmt::format("does not report what {} holds", dir.path);
  const DirSet only{dir};
  const auto is_it = [&](std::string_view path) { return has_dir(only, dir.broker, path); };
  const auto found = std::ranges::find_if(broker->log_dirs, is_it, &LogDir::path);
  if (found == broker->log_dirs.end()) return {};
  Count logs;
  Count unplaced;  // On a disk that has failed, or too new to show.
  for (const Topic& topic : cluster.topics) {
    for (const Partition& partition : topic.partitions) {
      if (std::ranges::count(partition.replicas, dir.broker) == 0) continue;
      const std::string_view path = executing::dir_of(partition, dir.broker);
      if (is_it(path)) logs.add(topic, partition);
      if (path.empty() && (found->failed || !partition.on_failed_disk(dir.broker)))
        unplaced.add(topic, partition);
    }
  }
  if (logs.partitions > 0) return fmt::format("still holds {} in {}", logs.show("log"), dir.path);
  if (unplaced.partitions > 0) {
    return fmt::format("may hold {} in {}{}", unplaced.show("log"), dir.path,
                       found->failed ? ", which has failed" : "");
  }
  for (const auto& [name, log] : future_logs) {
    if (log.broker == dir.broker && is_it(log.dir))
      return fmt::format("is copying {}-{} into {}", name.topic, name.index, dir.path);
  }
  if (broker->hidden_replicas == 0) return {};
  return fmt::format("may hold logs in {} of topics that this client's ACLs hide", dir.path);
}

// A leader that stands in for a demoted one is as the plan wants it.
std::map<BrokerId, std::string> faults_by_pins(const ExecutionPlan& plan, const Snapshot& cluster) {
  const PinLookup pins(plan.pins, cluster.brokers);
  const BrokerLookup index(cluster.brokers);
  std::map<BrokerId, BrokerRoles> roles;
  for (const Topic& topic : cluster.topics) {
    const Allowance* allowed = pins.find(topic.name);
    if (allowed == nullptr) continue;
    for (const Partition& partition : topic.partitions) {
      bool stands_in = false;
      for (const BrokerId id : partition.replicas) {
        if (!allowed->holds[index.find(id)]) roles[id].holds.add(topic, partition);
        stands_in |= allowed->leads[index.find(id)] && plan.demote_brokers.contains(id);
      }
      const BrokerId first = partition.replicas.front();
      if (!stands_in && !allowed->leads[index.find(first)])
        roles[first].preferred.add(topic, partition);
    }
  }
  std::map<BrokerId, std::string> faults;
  for (const auto& [id, role] : roles) {
    faults[id] = role.holds.partitions > 0
                     ? "holds " + role.holds.show("replica")
                     : "is the preferred leader of " + role.preferred.show("partition");
  }
  return faults;
}

}  // namespace

BrokerSet emptied_by(const std::vector<ExecutionEntry>& entries, const Snapshot& cluster) {
  std::map<BrokerId, std::int64_t> replicas;
  for (const auto& [id, roles] : roles_in(cluster)) replicas[id] = roles.holds.partitions;
  for (const ExecutionEntry& entry : entries) {
    for (const BrokerId id : entry.from) --replicas[id];
    for (const BrokerId id : entry.to) ++replicas[id];
  }
  BrokerSet emptied;
  for (const auto& [id, count] : replicas) {
    if (count == 0) emptied.insert(id);
  }
  return emptied;
}

std::vector<UnmetIntent> unmet_intent(const ExecutionPlan& plan, const Snapshot& cluster,
                                      const FutureLogs& future_logs) {
  std::map<BrokerId, BrokerRoles> roles = roles_in(cluster);
  std::map<BrokerId, std::string> faults;
  for (const BrokerId id : plan.demote_brokers) {
    if (const Count& leads = roles[id].leads; leads.partitions > 0) {
      faults[id] = "still leads " + leads.show("partition");
    } else if (const Count& preferred = roles[id].preferred; preferred.partitions > 0) {
      faults[id] = "is still the preferred leader of " + preferred.show("partition");
    }
  }
  for (const BrokerDir& dir : plan.remove_dirs) {
    if (std::string fault = fault_of(dir, cluster, future_logs); !fault.empty())
      faults[dir.broker] = fault;
  }
  for (const BrokerSet* brokers : {&plan.remove_brokers, &plan.emptied_brokers}) {
    for (const BrokerId id : *brokers) {
      const Broker* broker = cluster.find_broker(id);
      if (const Count& holds = roles[id].holds; holds.partitions > 0) {
        faults[id] = "still holds " + holds.show("replica");
      } else if (broker != nullptr && broker->hidden_replicas > 0) {
        faults[id] = fmt::format("still holds {} of topics that this client's ACLs hide",
                                 count_of(broker->hidden_replicas, "replica"));
      }
    }
  }
  std::vector<UnmetIntent> unmet;
  unmet.reserve(faults.size());
  for (const auto& [id, fault] : faults)
    unmet.push_back({id, fmt::format("broker {} {}", id, fault)});
  for (const auto& [id, fault] : faults_by_pins(plan, cluster)) {
    if (faults.contains(id)) continue;
    unmet.push_back({id, fmt::format("broker {} {} against a pin", id, fault), true});
  }
  return unmet;
}

}  // namespace weir::balancer
