#include "connectors/balancer/model/failed_disks.h"

#include <algorithm>

#include "connectors/balancer/model/find_sorted.h"

namespace weir::balancer {
namespace {

std::string_view dir_at(const Partition& partition, std::size_t position) {
  return partition.log_dirs.empty() ? std::string_view{} : partition.log_dirs[position];
}

// A failed directory lists no logs, so its replicas are those that the broker should have and does
// not show.
bool shows_loss(const Broker& broker, const Partition& partition, std::size_t position) {
  if (!has_failed_disk(broker)) return false;
  const std::string_view dir = dir_at(partition, position);
  if (const LogDir* own = find_sorted(broker.log_dirs, &LogDir::path, dir)) return own->failed;
  if (std::ranges::count(partition.adding, broker.id) > 0) return false;
  if (std::ranges::all_of(broker.log_dirs, &LogDir::failed)) return true;
  // The last replica in sync stays in the list when its disk fails.
  if (partition.isr && (std::ranges::count(*partition.isr, broker.id) == 0 ||
                        (!partition.leader && partition.isr->size() == 1))) {
    return true;
  }
  const auto& sizes = partition.replica_size_bytes;
  if (!dir.empty() || (!sizes.empty() && sizes[position])) return false;
  // Another replica's log shows that the partition was looked for. A single replica has no other.
  if (partition.replicas.size() > 1)
    return !std::ranges::all_of(partition.log_dirs, &std::string::empty);
  return !partition.isr && (!partition.size_bytes || !partition.log_dirs.empty());
}

}  // namespace

bool has_failed_disk(const Broker& broker) {
  return broker.alive && std::ranges::any_of(broker.log_dirs, &LogDir::failed);
}

BrokerList offline_replicas(const Snapshot& snapshot, const Partition& partition) {
  BrokerList offline;
  for (std::size_t i = 0; i < partition.replicas.size(); ++i) {
    const Broker* broker = snapshot.find_broker(partition.replicas[i]);
    if (broker == nullptr || !broker->alive) continue;
    const bool reported =
        partition.on_failed_disk(broker->id) &&
        find_sorted(broker->log_dirs, &LogDir::path, dir_at(partition, i)) == nullptr;
    if (reported || shows_loss(*broker, partition, i)) offline.push_back(broker->id);
  }
  return offline;
}

BrokerList unshown_offline_replicas(const Snapshot& snapshot, const Partition& partition) {
  BrokerList unshown;
  for (std::size_t i = 0; i < partition.replicas.size() && !partition.offline.empty(); ++i) {
    const Broker* broker = snapshot.find_broker(partition.replicas[i]);
    if (broker == nullptr || !partition.on_failed_disk(broker->id)) continue;
    if (!shows_loss(*broker, partition, i)) unshown.push_back(broker->id);
  }
  return unshown;
}

}  // namespace weir::balancer
