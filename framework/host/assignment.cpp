#include "framework/host/assignment.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "framework/host/host_keys.h"

namespace weir {
namespace {

// One datastream's tasks while they are being placed.
struct Share {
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
    Share share{.stream = &stream};
    const Strategy* strategy = nullptr;
    for (std::size_t at = 0; at < hosts_.size(); ++at) {
      const Member& host = hosts_[at];
      const auto offered = host.connectors.find(stream.connector_name);
      if (host.leaving || offered == host.connectors.end()) continue;
      if (strategy == nullptr) strategy = &offered->second;
      std::set<int>& held = share.held[at];
      for (auto task = host.tasks.lower_bound({stream.name, 0});
           task != host.tasks.end() && task->datastream == stream.name; ++task) {
        held.insert(task->index);
      }
      load_[at] += held.size();
    }
    if (strategy == nullptr) return;
    share.singleton = strategy->singleton;
    share.wanted = task_count(stream, *strategy, static_cast<int>(share.held.size()));
    shares_.push_back(std::move(share));
  }

  [[nodiscard]] std::vector<TaskIds> finish() {
    for (Share& share : shares_) trim(share);
    for (Share& share : shares_) fill(share);
    for (Share& share : shares_) spread(share);
    while (level_once()) {
    }
    std::vector<TaskIds> tasks(hosts_.size());
    for (const Share& share : shares_) {
      for (const auto& [host, indexes] : share.held) {
        for (const int index : indexes) tasks[host].insert({share.stream->name, index});
      }
    }
    return tasks;
  }

 private:
  // The hosts with the least and the most of this share; their other tasks break a tie.
  [[nodiscard]] std::pair<std::size_t, std::size_t> extremes(const Share& share) const {
    const auto [least, most] = std::minmax_element(
        share.held.begin(), share.held.end(), [&](const auto& a, const auto& b) {
          return std::pair(a.second.size(), load_[a.first]) <
                 std::pair(b.second.size(), load_[b.first]);
        });
    return {least->first, most->first};
  }

  static std::set<int> indexes_of(const Share& share) {
    std::set<int> all;
    for (const auto& entry : share.held) all.insert(entry.second.begin(), entry.second.end());
    return all;
  }

  int take(Share& share, std::size_t host) {
    std::set<int>& held = share.held.at(host);
    --load_[host];
    return held.extract(std::prev(held.end())).value();
  }

  void give(Share& share, std::size_t host, int index) {
    ++load_[host];
    share.held.at(host).insert(index);
  }

  void trim(Share& share) {
    for (std::size_t count = indexes_of(share).size(); count > share.wanted; --count) {
      take(share, extremes(share).second);
    }
  }

  void fill(Share& share) {
    std::set<int> used = indexes_of(share);
    for (int index = 0; used.size() < share.wanted; ++index) {
      if (used.insert(index).second) give(share, extremes(share).first, index);
    }
  }

  void spread(Share& share) {
    for (;;) {
      const auto [least, most] = extremes(share);
      if (share.held.at(most).size() <= share.held.at(least).size() + 1) return;
      give(share, least, take(share, most));
    }
  }

  // A singleton goes last, since its successor must first read its way back in.
  [[nodiscard]] Share* movable(std::size_t from, std::size_t to) {
    Share* found = nullptr;
    for (Share& share : shares_) {
      if (!share.held.contains(from) || !share.held.contains(to)) continue;
      if (share.held.at(from).size() <= share.held.at(to).size()) continue;
      if (!share.singleton) return &share;
      found = &share;
    }
    return found;
  }

  // Moves one task to a fresh host, over the widest gap in load that a move can narrow.
  bool level_once() {
    Share* best = nullptr;
    std::pair<std::size_t, std::size_t> route;
    std::size_t gap = 1;
    for (std::size_t to = 0; to < hosts_.size(); ++to) {
      for (std::size_t from = 0; hosts_[to].fresh && from < hosts_.size(); ++from) {
        Share* share = load_[from] > load_[to] + gap ? movable(from, to) : nullptr;
        if (share == nullptr) continue;
        best = share;
        route = {from, to};
        gap = load_[from] - load_[to];
      }
    }
    if (best != nullptr) give(*best, route.second, take(*best, route.first));
    return best != nullptr;
  }

  const std::vector<Member>& hosts_;
  std::vector<std::size_t> load_;
  std::vector<Share> shares_;
};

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
  const auto own = static_cast<int>(Settings(stream.metadata).integer(kStreamTasksKey));
  if (own > 0) return own;
  if (strategy.load_balancing) {
    return std::clamp(std::max(hosts * strategy.tasks_per_host, strategy.fewest_tasks), 1,
                      std::clamp(stream.source.partitions.value_or(1), 1, kMostTasks));
  }
  return strategy.max_tasks > 0 ? strategy.max_tasks : hosts;
}

std::string task_name(const Datastream& stream, int index) {
  const std::string prefix = Settings(stream.metadata).text(kTaskPrefixKey);
  return fmt::format("{}_{}", prefix.empty() ? stream.name : prefix, index);
}

bool has_task_of(const TaskIds& tasks, const std::string& datastream) {
  const auto first = tasks.lower_bound({datastream, 0});
  return first != tasks.end() && first->datastream == datastream;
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

Assignment place(Assignment assignment, const std::vector<Datastream>& streams,
                 const std::set<std::string>& untouched) {
  Placer placer(assignment.hosts);
  for (const Datastream& stream : streams) placer.keep(stream);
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
