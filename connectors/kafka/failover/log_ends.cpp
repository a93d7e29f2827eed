#include "connectors/kafka/failover/log_ends.h"

#include <fmt/format.h>

#include "weir/errors.h"

namespace weir::kafka {

LogEnds LogEnds::read(Admin& admin, const Metadata& metadata, const Cluster& cluster) {
  constexpr Millis kTimeout{5000};
  const Offsets starts = admin.offsets(metadata, OffsetKind::kEarliest, kTimeout);
  const Offsets ends = admin.offsets(metadata, OffsetKind::kLatest, kTimeout);
  const Offsets stable = admin.offsets(metadata, OffsetKind::kLastStable, kTimeout);
  LogEnds found{metadata.cluster_id};
  for (const TopicMetadata& topic : metadata.topics) {
    for (const PartitionMetadata& each : topic.partitions) {
      const TopicPartition name{topic.name, each.index};
      if (!starts.contains(name) || !ends.contains(name) || !stable.contains(name)) {
        throw RetriableError(
            fmt::format("the leader of {} at {} does not answer.", name.name(), cluster.address()));
      }
      found.partitions[name] = {topic.id, starts.at(name), ends.at(name),
                                stable.at(name) < ends.at(name)};
    }
  }
  return found;
}

void LogEnds::note_writers(const LogEnds& before, Progress& progress) const {
  for (const auto& [name, now] : partitions) {
    const auto earlier = before.partitions.find(name);
    if (earlier == before.partitions.end() || earlier->second.end != now.end) {
      progress.waiting.push_back(fmt::format("{} is still written to", name.name()));
    } else if (now.in_transaction) {
      progress.waiting.push_back(fmt::format("a transaction is open in {}", name.name()));
    }
  }
}

void note_members(const GroupViews& groups, const Cluster& cluster, Progress& progress) {
  for (const auto& [id, view] : groups) {
    if (!view.active) continue;
    progress.waiting.push_back(fmt::format("group {} has members at {}", id, cluster.address()));
  }
}

}  // namespace weir::kafka
