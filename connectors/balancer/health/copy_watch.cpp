#include "connectors/balancer/health/copy_watch.h"

#include <algorithm>

#include "connectors/balancer/health/rules.h"

namespace weir::balancer {

CopyFacts CopyWatch::observe(const Snapshot& snapshot, std::int64_t now_ms) {
  std::map<BrokerId, Arrivals> seen;
  for (const Topic& topic : snapshot.topics) {
    for (const Partition& partition : topic.partitions) {
      for (const BrokerId id : partition.adding) {
        const Broker* broker = snapshot.find_broker(id);
        if (broker == nullptr || broker->log_dirs.empty()) continue;  // It did not answer.
        if (partition.isr && checking::has(*partition.isr, id)) continue;
        const auto& sizes = partition.replica_size_bytes;
        const std::size_t at =
            std::ranges::find(partition.replicas, id) - partition.replicas.begin();
        seen[id].sizes[{topic.name, partition.index}] =
            at < sizes.size() ? sizes[at].value_or(0) : 0;
      }
    }
  }
  CopyFacts facts;
  for (auto& [id, now] : seen) {
    now.since_ms = now_ms;
    const auto before = brokers_.find(id);
    if (before == brokers_.end()) continue;
    if (before->second.sizes == now.sizes) {
      now = std::move(before->second);
    } else {
      now.advanced = true;
    }
    if (const Millis idle{now_ms - now.since_ms}; idle >= stuck_after_) {
      facts.stuck_for[id] = idle;
    } else if (now.advanced) {
      facts.advancing.insert(id);
    }
  }
  brokers_ = std::move(seen);
  return facts;
}

}  // namespace weir::balancer
