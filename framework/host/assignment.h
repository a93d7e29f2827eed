#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "framework/host/life_cycle.h"
#include "weir/datastream.h"

namespace weir {

// How many tasks a connector's datastreams get.
struct Strategy {
  bool singleton = false;
  int max_tasks = 0;

  // Brooklin's load balancing: so many for each host, but no more than there are partitions.
  bool load_balancing = false;
  int tasks_per_host = 2;
  int fewest_tasks = 0;

  bool operator==(const Strategy&) const = default;
};

// None unless the stream is READY.
[[nodiscard]] int task_count(const Datastream& stream, const Strategy& strategy, int hosts);

// Whether the two versions of a datastream get the same tasks.
[[nodiscard]] bool same_tasks(const Datastream& a, const Datastream& b);

[[nodiscard]] std::string task_name(const Datastream& stream, int index);

struct TaskId {
  std::string datastream;
  int index = 0;  // A task keeps it for life, so a datastream's indexes may have gaps.
  auto operator<=>(const TaskId&) const = default;
};
using TaskIds = std::set<TaskId>;

[[nodiscard]] bool has_task_of(const TaskIds& tasks, const std::string& datastream);
[[nodiscard]] std::set<int> indexes_of(const TaskIds& tasks, const std::string& datastream);

// One host of a cluster, with its work.
struct Member {
  std::string instance;  // Unique to the process.
  std::string machine;
  std::string url;
  std::string pid_space;  // Equal where process ids mean the same; empty if unknown.
  std::int64_t pid = 0;
  std::int64_t since_ms = 0;
  std::map<std::string, Strategy> connectors;

  bool fresh = false;    // It has not yet been given its share of the others' tasks.
  bool leaving = false;  // It is on its way out, and takes no tasks.
  TaskIds tasks;
  TaskIds ending;  // No longer its tasks, but it has not yet said that they have stopped.

  bool operator==(const Member&) const = default;
};

// The hosts of a cluster, and what each runs.
struct Assignment {
  std::string leader;         // An instance; empty if there is none.
  std::vector<Member> hosts;  // Oldest first.

  [[nodiscard]] const Member* find(std::string_view instance) const;
  [[nodiscard]] Member* find(std::string_view instance);

  // The first host that is given a task of the datastream; null if none is.
  [[nodiscard]] const Member* runner(const std::string& datastream) const;

  // Whether any host may still have a task of the datastream.
  [[nodiscard]] bool busy_with(const std::string& datastream) const;

  // The host that sets up a connector's datastreams: the leader, unless it lacks the connector.
  [[nodiscard]] const Member* preparer(const std::string& connector) const;

  // The machine's name; where hosts share it, with the port, or failing that the instance.
  [[nodiscard]] std::string name_of(const Member& host) const;

  bool operator==(const Assignment&) const = default;
};

// The datastreams whose tasks differ. Nothing if the hosts or the leader do, which concerns all.
[[nodiscard]] std::optional<std::set<std::string>> changed_datastreams(const Assignment& before,
                                                                       const Assignment& after);

// Gives each datastream its tasks, spread over the hosts that have its connector. A task moves only
// from a host that leaves or to one that is fresh. Those of the `untouched` datastreams stay.
[[nodiscard]] Assignment place(Assignment assignment, const std::vector<SharedStream>& streams,
                               const std::set<std::string>& untouched = {});

}  // namespace weir
