#include "connectors/balancer/planner/entries.h"

#include <fmt/format.h>

#include <algorithm>

namespace weir::balancer::planning {
namespace {

constexpr std::size_t kNamesShown = 3;

// The leader goes first, and the others keep their places.
PlanEntry entry_of(const Snapshot& snapshot, const Problem& problem, const Layout& layout,
                   const Change& change) {
  const PartInfo& info = problem.parts[change.part];
  PlanEntry entry{.topic = snapshot.topics[info.topic].name,
                  .partition = partition_of(snapshot, problem, change.part).index,
                  .bytes = static_cast<std::int64_t>(change.bytes),
                  .reason = std::string(change.reason)};
  entry.replicas.reserve(info.width);
  entry.from.reserve(info.width);
  bool names_dirs = false;
  for (Slot slot = info.first; slot < info.end(); ++slot) {
    const Node node = problem.start.node[slot];
    if (node != kNone) entry.from.push_back(problem.nodes[node].id);
    names_dirs |= layout.dir_of(slot) != kNone && is_copied(problem, layout, slot);
  }
  for (const bool leads : {true, false}) {
    for (Slot slot = info.first; slot < info.end(); ++slot) {
      const Node node = layout.node[slot];
      if (node == kNone || (node == layout.leader[change.part]) != leads) continue;
      entry.replicas.push_back(problem.nodes[node].id);
      if (!names_dirs) continue;
      const bool named = layout.dir[slot] != kNone && is_copied(problem, layout, slot);
      const Dir place = layout.dir[slot] - problem.nodes[node].first_dir;
      entry.log_dirs.push_back(named ? snapshot.brokers[node].log_dirs[place].path : "any");
    }
  }
  return entry;
}

}  // namespace

const Partition& partition_of(const Snapshot& snapshot, const Problem& problem, Part part) {
  const std::int32_t topic = problem.parts[part].topic;
  return snapshot.topics[topic].partitions[part - problem.topic_start[topic]];
}

std::string name_of(const Snapshot& snapshot, const Problem& problem, Part part) {
  return fmt::format("{}-{}", snapshot.topics[problem.parts[part].topic].name,
                     partition_of(snapshot, problem, part).index);
}

std::string names_of(const Snapshot& snapshot, const Problem& problem,
                     const std::vector<Part>& parts) {
  std::string names;
  for (std::size_t at = 0; at < std::min(parts.size(), kNamesShown); ++at) {
    names += (at > 0 ? ", " : "") + name_of(snapshot, problem, parts[at]);
  }
  if (parts.size() > kNamesShown) names += fmt::format(" and {} more", parts.size() - kNamesShown);
  return names;
}

std::vector<PlanEntry> entries_of(const Snapshot& snapshot, const Problem& problem,
                                  const Schedule& schedule) {
  // They are made in the order of the partitions, which reads the large arrays from end to end.
  std::vector<std::int32_t> position(problem.parts.size(), kNone);
  for (std::int32_t at = 0; at < std::ssize(schedule.changes); ++at)
    position[schedule.changes[at].part] = at;
  std::vector<PlanEntry> entries(schedule.changes.size());
  for (const std::int32_t at : position) {
    if (at != kNone)
      entries[at] = entry_of(snapshot, problem, schedule.layout, schedule.changes[at]);
  }
  return entries;
}

}  // namespace weir::balancer::planning
