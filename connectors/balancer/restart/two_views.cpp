#include "connectors/balancer/restart/two_views.h"

#include <algorithm>

namespace weir::balancer {
namespace {

// For lists that are sorted by `key`.
template <typename Item, typename Key>
void join_sorted(std::vector<Item>& items, const std::vector<Item>& others, Key Item::* key,
                 const auto& join) {
  for (const Item& other : others) {
    const auto at = std::ranges::lower_bound(items, other.*key, {}, key);
    if (at == items.end() || (*at).*key != other.*key) {
      items.insert(at, other);
    } else {
      join(*at, other);
    }
  }
}

void join_partition(Partition& partition, const Partition& other) {
  if (partition.leader != other.leader || partition.replicas != other.replicas) {
    partition.leader.reset();
  }
  if (!partition.isr || !other.isr) return partition.isr.reset();
  erase_if(*partition.isr, [&](BrokerId id) { return std::ranges::count(*other.isr, id) == 0; });
  if (partition.replicas == other.replicas) return;
  // A reassignment lies between them, and either list may be the one of now.
  partition.replica_size_bytes.clear();
  partition.log_dirs.clear();
  for (const BrokerId id : other.replicas) {
    if (std::ranges::count(partition.replicas, id) == 0) partition.replicas.push_back(id);
  }
}

}  // namespace

Snapshot worse_of(Snapshot one, const Snapshot& other) {
  const auto is_up = [](const Snapshot& view, BrokerId id) {
    const Broker* broker = view.find_broker(id);
    return broker != nullptr && broker->alive;
  };
  std::vector<Broker> brokers = one.brokers;
  join_sorted(brokers, other.brokers, &Broker::id, [](Broker& own, const Broker& theirs) {
    if (!own.alive) own = theirs;
  });
  for (Broker& broker : brokers) {
    if (is_up(one, broker.id) != is_up(other, broker.id)) broker.log_dirs.clear();
  }
  one.brokers = std::move(brokers);
  join_sorted(one.topics, other.topics, &Topic::name, [](Topic& own, const Topic& theirs) {
    join_sorted(own.partitions, theirs.partitions, &Partition::index, join_partition);
  });
  return one;
}

}  // namespace weir::balancer
