#include "connectors/balancer/state/stalled_run.h"

#include <algorithm>
#include <utility>

namespace weir::balancer {
namespace {

// A list in the order of `before`, put into that of `after`.
template <typename Value>
std::vector<Value> reordered(const std::vector<Value>& values, const BrokerList& before,
                             const BrokerList& after) {
  std::vector<Value> result(values.empty() ? 0 : after.size());
  for (std::size_t i = 0; i < result.size(); ++i) {
    const auto found = std::ranges::find(before, after[i]);
    if (found != before.end()) result[i] = values[found - before.begin()];
  }
  return result;
}

void go_back(Partition& partition, const BrokerList& from) {
  partition.replica_size_bytes = reordered(partition.replica_size_bytes, partition.replicas, from);
  partition.log_dirs = reordered(partition.log_dirs, partition.replicas, from);
  partition.replicas = from;
  partition.adding.clear();
  partition.removing.clear();
  const auto dropped = [&](BrokerId id) { return std::ranges::count(from, id) == 0; };
  erase_if(partition.offline, dropped);
  if (partition.isr) erase_if(*partition.isr, dropped);
  if (partition.leader && dropped(*partition.leader)) partition.leader.reset();
}

}  // namespace

bool StallWatch::stalled(const std::optional<Progress>& run, std::int64_t now_ms) {
  if (!run || run->ended()) return false;
  if (run->label.id != id_ || run->updated_at_ms != updated_at_ms_ || unchanged_since_ms_ == 0) {
    id_ = run->label.id;
    updated_at_ms_ = run->updated_at_ms;
    unchanged_since_ms_ = now_ms;
  }
  return run->state == RunState::kStalled ||
         now_ms - unchanged_since_ms_ >= kAbandonedAfter.count();
}

Snapshot as_if_cancelled(Snapshot cluster, const Execution& execution) {
  for (const auto& [position, move] : execution.state.moves) {
    const ExecutionEntry& entry = execution.plan.entries.at(position);
    const Partition* found = cluster.find_partition(entry.partition.topic, entry.partition.index);
    if (found == nullptr || (found->replicas == entry.to && !found->reassigning())) continue;
    go_back(const_cast<Partition&>(*found), entry.from);
  }
  normalize(cluster);
  return cluster;
}

}  // namespace weir::balancer
