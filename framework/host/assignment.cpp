#include "framework/host/assignment.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "framework/host/host_keys.h"

namespace weir {
namespace {

// One datastream's tasks while they are being placed.
struct Placement {
  const Datastream* stream = nullptr;
  bool singleton = false;
  std::size_t wanted = 0;
  std::map<std::size_t, std::set<int>> held;  // Task indexes, for each host that could run them.
};

class Placer {
 public:
  explicit Placer(const std::vector<Member>& hosts) : hosts_(hosts), load_(hosts.size()) {}

  // Starts from the stream's tasks that can stay where they are.
  void keep(const Datastream& stream) {
    Placement placement{.stream = &stream};
    const Strategy* strategy = nullptr;
    for (std::size_t at = 0; at < hosts_.size(); ++at) {
      const Member& host = hosts_[at];
      const auto offered = host.connectors.find(stream.connector_name);
      if (host.leaving || offered == host.connectors.end()) continue;
      if (strategy == nullptr) strategy = &offered->second;
      const std::set<int>& held = placement.held[at] = indexes_of(host.tasks, stream.name);
      load_[at] += held.size();
    }
    if (strategy == nullptr) return;
    placement.singleton = strategy->singleton;
    placement.wanted = task_count(stream, *strategy, static_cast<int>(placement.held.size()));
    placements_.push_back(std::move(placement));
  }

  [[nodiscard]] std::vector<TaskIds> finish() {
    for (Placement& placement : placements_) trim(placement);
    for (Placement& placement : placements_) fill(placement);
    for (Placement& placement : placements_) spread(placement);
    while (level_once()) {
    }
    std::vector<TaskIds> tasks(hosts_.size());
    for (const Placement& placement : placements_) {
      for (const auto& [host, indexes] : placement.held) {
        for (const int index : indexes) tasks[host].insert({placement.stream->name, index});
      }
    }
    return tasks;
  }

 private:
  // The hosts with the least and the most of these tasks; their other tasks break a tie.
  [[nodiscard]] std::pair<std::size_t, std::size_t> extremes(const Placement& placement) const {
    const auto [least, most] = std::minmax_element(
        placement.held.begin(), placement.held.end(), [&](const auto& a, const auto& b) {
          return std::pair(a.second.size(), load_[a.first]) <
                 std::pair(b.second.size(), load_[b.first]);
        });
    return {least->first, most->first};
  }

  static std::set<int> all_indexes(const Placement& placement) {
    std::set<int> all;
    for (const auto& entry : placement.held) all.insert(entry.second.begin(), entry.second.end());
    return all;
  }

  int take(Placement& placement, std::size_t host) {
    std::set<int>& held = placement.held.at(host);
    --load_[host];
    return held.extract(std::prev(held.end())).value();
  }

  void give(Placement& placement, std::size_t host, int index) {
    ++load_[host];
    placement.held.at(host).insert(index);
  }

  void trim(Placement& placement) {
    for (std::size_t count = all_indexes(placement).size(); count > placement.wanted; --count) {
      take(placement, extremes(placement).second);
    }
  }

  void fill(Placement& placement) {
    std::set<int> used = all_indexes(placement);
    for (int index = 0; used.size() < placement.wanted; ++index) {
      if (used.insert(index).second) give(placement, extremes(placement).first, index);
    }
  }

  void spread(Placement& placement) {
    for (;;) {
      const auto [least, most] = extremes(placement);
      if (placement.held.at(most).size() <= placement.held.at(least).size() + 1) return;
      give(placement, least, take(placement, most));
    }
  }

  // A singleton goes last, since its successor must first read its way back in.
  [[nodiscard]] Placement* movable(std::size_t from, std::size_t to) {
    Placement* found = nullptr;
    for (Placement& placement : placements_) {
      if (!placement.held.contains(from) || !placement.held.contains(to)) continue;
      if (placement.held.at(from).size() <= placement.held.at(to).size()) continue;
      if (!placement.singleton) return &placement;
      found = &placement;
    }
    return found;
  }

  // Moves one task to a fresh host, over the widest gap in load that a move can narrow.
  bool level_once() {
    Placement* best = nullptr;
    std::pair<std::size_t, std::size_t> route;
    std::size_t gap = 1;
    for (std::size_t to = 0; to < hosts_.size(); ++to) {
      for (std::size_t from = 0; hosts_[to].fresh && from < hosts_.size(); ++from) {
        Placement* placement = load_[from] > load_[to] + gap ? movable(from, to) : nullptr;
        if (placement == nullptr) continue;
        best = placement;
        route = {from, to};
        gap = load_[from] - load_[to];
      }
    }
    if (best != nullptr) give(*best, route.second, take(*best, route.first));
    return best != nullptr;
  }

  const std::vector<Member>& hosts_;
  std::vector<std::size_t> load_;
  std::vector<Placement> placements_;
};

// Settings would copy all of the metadata, and this is asked of every datastream.
Settings one_setting(const Datastream& stream, const Key& key) {
  const auto found = stream.metadata.find(key.name);
  return found == stream.metadata.end() ? Settings() : Settings(Properties{*found});
}

std::string machine_and_port(const Member& host) {
  const std::size_t colon = host.url.rfind(':');
  const std::size_t end = host.url.find_first_not_of("0123456789", colon + 1);
  const bool has_port = colon != std::string::npos && end != colon + 1;
  return has_port ? host.machine + host.url.substr(colon, end - colon) : host.instance;
}

}  // namespace

int task_count(const Datastream& stream, const Strategy& strategy, int hosts) {
  if (stream.status != DatastreamStatus::kReady) return 0;
  if (strategy.singleton) return 1;
  const auto own = static_cast<int>(one_setting(stream, kStreamTasksKey).integer(kStreamTasksKey));
  if (own > 0) return own;
  if (strategy.load_balancing) {
    return std::clamp(std::max(hosts * strategy.tasks_per_host, strategy.fewest_tasks), 1,
                      std::clamp(stream.source.partitions.value_or(1), 1, kMostTasks));
  }
  return strategy.max_tasks > 0 ? strategy.max_tasks : hosts;
}

bool same_tasks(const Datastream& a, const Datastream& b) {
  if (a.status != DatastreamStatus::kReady) return b.status != DatastreamStatus::kReady;
  const auto limit = [](const Datastream& stream) {
    return one_setting(stream, kStreamTasksKey).text(kStreamTasksKey);
  };
  return a.status == b.status && a.connector_name == b.connector_name &&
         a.source.partitions == b.source.partitions && limit(a) == limit(b);
}

std::string task_name(const Datastream& stream, int index) {
  const std::string prefix = one_setting(stream, kTaskPrefixKey).text(kTaskPrefixKey);
  return fmt::format("{}_{}", prefix.empty() ? stream.name : prefix, index);
}

bool has_task_of(const TaskIds& tasks, const std::string& datastream) {
  const auto first = tasks.lower_bound({datastream, 0});
  return first != tasks.end() && first->datastream == datastream;
}

std::set<int> indexes_of(const TaskIds& tasks, const std::string& datastream) {
  std::set<int> indexes;
  for (auto task = tasks.lower_bound({datastream, 0});
       task != tasks.end() && task->datastream == datastream; ++task) {
    indexes.insert(task->index);
  }
  return indexes;
}

const Member* Assignment::find(std::string_view instance) const {
  const auto found = std::ranges::find(hosts, instance, &Member::instance);
  return found == hosts.end() ? nullptr : &*found;
}

Member* Assignment::find(std::string_view instance) {
  const auto found = std::ranges::find(hosts, instance, &Member::instance);
  return found == hosts.end() ? nullptr : &*found;
}

const Member* Assignment::runner(const std::string& datastream) const {
  const auto found = std::ranges::find_if(
      hosts, [&](const Member& host) { return has_task_of(host.tasks, datastream); });
  return found == hosts.end() ? nullptr : &*found;
}

bool Assignment::busy_with(const std::string& datastream) const {
  return std::ranges::any_of(hosts, [&](const Member& host) {
    return has_task_of(host.tasks, datastream) || has_task_of(host.ending, datastream);
  });
}

const Member* Assignment::preparer(const std::string& connector) const {
  const Member* found = nullptr;
  for (const Member& host : hosts) {
    if (host.leaving || !host.connectors.contains(connector)) continue;
    if (found == nullptr || host.instance == leader) found = &host;
  }
  return found;
}

std::string Assignment::name_of(const Member& host) const {
  std::string name = host.machine;
  for (const Member& other : hosts) {
    if (other.instance == host.instance || other.machine != host.machine) continue;
    name = machine_and_port(host);
    if (name == machine_and_port(other)) return host.instance;
  }
  return name;
}

std::optional<std::set<std::string>> changed_datastreams(const Assignment& before,
                                                         const Assignment& after) {
  if (before.leader != after.leader || before.hosts.size() != after.hosts.size()) return {};
  std::vector<TaskId> tasks;
  for (std::size_t at = 0; at < after.hosts.size(); ++at) {
    const Member& a = before.hosts[at];
    const Member& b = after.hosts[at];
    if (a.instance != b.instance || a.leaving != b.leaving || a.connectors != b.connectors)
      return {};
    std::ranges::set_symmetric_difference(a.tasks, b.tasks, std::back_inserter(tasks));
    std::ranges::set_symmetric_difference(a.ending, b.ending, std::back_inserter(tasks));
  }
  std::set<std::string> names;
  for (TaskId& task : tasks) names.insert(std::move(task.datastream));
  return names;
}

Assignment place(Assignment assignment, const std::vector<SharedStream>& streams,
                 const std::set<std::string>& untouched) {
  Placer placer(assignment.hosts);
  for (const SharedStream& stream : streams) placer.keep(*stream);
  std::vector<TaskIds> placed = placer.finish();
  for (std::size_t at = 0; at < placed.size(); ++at) {
    Member& host = assignment.hosts[at];
    for (const TaskId& task : host.tasks) {
      (untouched.contains(task.datastream) ? placed[at] : host.ending).insert(task);
    }
    host.tasks = std::move(placed[at]);
    std::erase_if(host.ending, [&](const TaskId& task) { return host.tasks.contains(task); });
    host.fresh = false;
  }
  return assignment;
}

}  // namespace weir
