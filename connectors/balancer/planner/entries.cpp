#include "connectors/balancer/planner/entries.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>

namespace weir::balancer::planning {
namespace {

constexpr std::size_t kNamesShown = 3;

// The leader goes first, and the others keep their places.
PlanEntry entry_of(const Snapshot& snapshot, const Problem& problem, const Layout& layout,
                   const Change& change) {
  const PartitionInfo& info = problem.partitions[change.partition];
  PlanEntry entry{.topic = topic_of(snapshot, info.topic).name,
                  .partition = partition_of(snapshot, problem, change.partition).index,
                  .bytes = static_cast<std::int64_t>(change.bytes),
                  .reason = std::string(change.reason)};
  entry.replicas.reserve(info.width);
  entry.from.reserve(info.width);
  bool names_dirs = false;
  for (const SlotIndex slot : info.slots()) {
    const BrokerIndex broker = problem.start.broker[slot];
    if (broker != kNone) entry.from.push_back(problem.brokers[broker].id);
    names_dirs |= layout.dir_of(slot) != kNone && is_copied(problem, layout, slot);
  }
  for (const bool leads : {true, false}) {
    for (const SlotIndex slot : info.slots()) {
      const BrokerIndex broker = layout.broker[slot];
      if (broker == kNone || (broker == layout.leader[change.partition]) != leads) continue;
      entry.replicas.push_back(problem.brokers[broker].id);
      if (!names_dirs) continue;
      const bool named = layout.dir[slot] != kNone && is_copied(problem, layout, slot);
      const std::int32_t place = layout.dir[slot] - problem.brokers[broker].dirs.first;
      entry.log_dirs.push_back(named ? broker_of(snapshot, broker).log_dirs[place].path : "any");
    }
  }
  return entry;
}

}  // namespace

const Partition& partition_of(const Snapshot& snapshot, const Problem& problem,
                              PartitionIndex partition) {
  const TopicIndex topic = problem.partitions[partition].topic;
  return topic_of(snapshot, topic).partitions[partition - problem.topics[topic].partitions.first];
}

std::string name_of(const Snapshot& snapshot, const Problem& problem, PartitionIndex partition) {
  return fmt::format("{}-{}", topic_of(snapshot, problem.partitions[partition].topic).name,
                     partition_of(snapshot, problem, partition).index);
}

std::string names_of(const Snapshot& snapshot, const Problem& problem,
                     const std::vector<PartitionIndex>& partitions) {
  std::string names;
  for (std::size_t at = 0; at < std::min(partitions.size(), kNamesShown); ++at) {
    names += (at > 0 ? ", " : "") + name_of(snapshot, problem, partitions[at]);
  }
  if (partitions.size() > kNamesShown)
    names += fmt::format(" and {} more", partitions.size() - kNamesShown);
  return names;
}

std::vector<PlanEntry> entries_of(const Snapshot& snapshot, const Problem& problem,
                                  const Schedule& schedule) {
  // They are made in the order of the partitions, which reads the large arrays from end to end.
  constexpr std::int32_t kUnchanged = -1;
  ByPartition<std::int32_t> position(problem.partitions.size(), kUnchanged);
  for (std::int32_t at = 0; at < std::ssize(schedule.changes); ++at)
    position[schedule.changes[at].partition] = at;
  std::vector<PlanEntry> entries(schedule.changes.size());
  const auto make = [&](PartitionIndex first, PartitionIndex limit) {
    for (const std::int32_t at : position.slice({first, limit})) {
      if (at != kUnchanged)
        entries[at] = entry_of(snapshot, problem, schedule.layout, schedule.changes[at]);
    }
  };
  const PartitionIndex middle(position.size() / 2);
  std::future<void> first_half = std::async(launch_for(problem), make, PartitionIndex(0), middle);
  make(middle, position.end_index());
  first_half.get();
  return entries;
}

}  // namespace weir::balancer::planning
