#include "framework/host/assignment.h"

#include <algorithm>

#include "framework/host/host_keys.h"

namespace weir {

int task_count(const Datastream& stream, const Strategy& strategy, int hosts) {
  if (stream.status != DatastreamStatus::kReady) return 0;
  if (strategy.singleton) return 1;
  const auto own = static_cast<int>(Settings(stream.metadata).integer(kStreamTasksKey));
  if (own > 0) return own;
  if (strategy.load_balancing) {
    return std::clamp(std::max(hosts * strategy.tasks_per_host, strategy.fewest_tasks), 1,
                      std::clamp(stream.source.partitions.value_or(1), 1, kMostTasks));
  }
  return strategy.max_tasks > 0 ? strategy.max_tasks : hosts;
}

Assignment assign(const TaskCounts& counts, const std::vector<Member>& members,
                  const Assignment& previous) {
  std::map<std::string, std::size_t> load;
  for (const Member& member : members) load[member.instance] = 0;
  if (load.empty()) return {};
  std::vector<TaskId> tasks;
  for (const auto& [datastream, count] : counts) {
    for (int index = 0; index < count; ++index) tasks.push_back({datastream, index});
  }

  const std::size_t share = tasks.size() / load.size();
  std::size_t spare = tasks.size() % load.size();  // Members that may hold one more.
  Assignment assignment;
  for (const TaskId& task : tasks) {
    const auto was = previous.find(task);
    const auto member = was == previous.end() ? load.end() : load.find(was->second);
    if (member == load.end() || member->second > share) continue;
    if (member->second == share) {
      if (spare == 0) continue;
      --spare;
    }
    ++member->second;
    assignment[task] = member->first;
  }
  for (const TaskId& task : tasks) {
    if (assignment.contains(task)) continue;
    const auto idlest = std::min_element(
        load.begin(), load.end(), [](const auto& a, const auto& b) { return a.second < b.second; });
    ++idlest->second;
    assignment[task] = idlest->first;
  }
  return assignment;
}

}  // namespace weir
