#pragma once

#include <compare>
#include <map>
#include <string>
#include <vector>

#include "framework/api/datastream.h"

namespace weir {

struct Member {
  std::string instance;
  std::string url;
};

// How many tasks a connector's datastreams get.
struct Strategy {
  bool singleton = false;
  int max_tasks = 0;

  // Brooklin's load balancing: so many for each host, but no more than there are partitions.
  bool load_balancing = false;
  int tasks_per_host = 2;
  int fewest_tasks = 0;
};

// None unless the stream is READY.
[[nodiscard]] int task_count(const Datastream& stream, const Strategy& strategy, int hosts);

struct TaskId {
  std::string datastream;
  int index = 0;
  auto operator<=>(const TaskId&) const = default;
};

using TaskCounts = std::map<std::string, int>;     // By datastream.
using Assignment = std::map<TaskId, std::string>;  // The instance that runs each task.

// Levels the members to within one task, and leaves as many tasks as it can where they were.
[[nodiscard]] Assignment assign(const TaskCounts& counts, const std::vector<Member>& members,
                                const Assignment& previous);

}  // namespace weir
