#include "connectors/balancer/restart/leadership.h"

#include <algorithm>

namespace weir::balancer {
namespace {

BrokerList with_first(BrokerList list, BrokerId first) {
  const auto at = std::find(list.begin(), list.end(), first);
  if (at != list.end()) std::rotate(list.begin(), at, at + 1);
  return list;
}

bool can_lead(const Snapshot& cluster, const Partition& partition, BrokerId id) {
  return partition.isr && std::ranges::count(*partition.isr, id) > 0 &&
         cluster.is_live(partition, id);
}

// Whether its list is the saved one, or one that a roll makes of that.
bool follows_from(const Partition& partition, const SavedList& saved) {
  return !partition.reassigning() &&
         partition.replicas == with_first(saved.replicas, partition.replicas.front());
}

// Its leader if that may stay, and else Kafka's own choice, which keeps to the order of the list.
std::optional<BrokerId> stand_in(const Snapshot& cluster, const Partition& partition,
                                 const BrokerSet& brokers) {
  const auto suits = [&](BrokerId id) {
    return !brokers.contains(id) && can_lead(cluster, partition, id);
  };
  if (partition.leader && suits(*partition.leader)) return partition.leader;
  const auto found = std::ranges::find_if(partition.replicas, suits);
  return found == partition.replicas.end() ? std::nullopt : std::optional(*found);
}

}  // namespace

Demotion demotion_of(const BrokerSet& brokers, const Snapshot& cluster, SavedLists& saved) {
  const auto leaves = [&](BrokerId id) { return brokers.contains(id); };
  Demotion demotion;
  for (const Topic& topic : cluster.topics) {
    if (topic.constrained) continue;
    for (const Partition& partition : topic.partitions) {
      if (std::ranges::none_of(partition.replicas, leaves)) continue;
      const std::optional<BrokerId> next = stand_in(cluster, partition, brokers);
      if (!next) continue;
      if (!partition.leader) {
        ++demotion.unclear;
      } else if (leaves(*partition.leader) || leaves(partition.replicas.front())) {
        const PartitionName name{topic.name, partition.index};
        SavedList& before = saved[name];
        if (!follows_from(partition, before)) before = {partition.replicas, *partition.leader};
        const BrokerList list = with_first(before.replicas, *next);
        demotion.moves.push_back({name, list, list});
      }
    }
  }
  return demotion;
}

std::vector<PartitionName> forget_changed(const Snapshot& cluster, SavedLists& saved) {
  std::vector<PartitionName> changed;
  std::erase_if(saved, [&](const auto& entry) {
    const Partition* partition = cluster.find_partition(entry.first.topic, entry.first.index);
    if (partition != nullptr && follows_from(*partition, entry.second)) return false;
    if (partition != nullptr) changed.push_back(entry.first);
    return true;
  });
  return changed;
}

std::vector<Restoration> restorations_of(const Snapshot& cluster, const SavedLists& saved) {
  std::vector<Restoration> restorations;
  for (const auto& [name, before] : saved) {
    const Partition& partition = *cluster.find_partition(name.topic, name.index);
    const bool elects = can_lead(cluster, partition, before.leader);
    restorations.push_back(
        {{name, elects ? with_first(before.replicas, before.leader) : BrokerList{},
          before.replicas},
         partition.replicas == before.replicas && (!elects || partition.leader == before.leader)});
  }
  return restorations;
}

}  // namespace weir::balancer
