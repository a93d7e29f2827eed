#include "connectors/balancer/planner/disks.h"

#include <algorithm>
#include <cmath>

#include "connectors/balancer/planner/layout.h"

namespace weir::balancer::planning {
namespace {

struct Space {
  double used = 0;
  double limit = kUnlimited;
  [[nodiscard]] double room() const { return limit - used; }
};

// `Disk` is a broker or a directory. Without a capacity, the only limit is its free space.
template <typename Disk>
Space space_of(const Disk& disk, double log_bytes, double max_disk) {
  Space space{.used = log_bytes};
  if (disk.capacity_bytes) {
    const auto capacity = static_cast<double>(*disk.capacity_bytes);
    if (disk.free_bytes) space.used = capacity - static_cast<double>(*disk.free_bytes);
    space.limit = std::floor(capacity * max_disk * (1 + 1e-15));  // 85% of 100 is not 84.
  } else if (disk.free_bytes) {
    space.limit = log_bytes + static_cast<double>(*disk.free_bytes);
  }
  return space;
}

// Returns the room in all of the broker's directories together.
double measure_dirs(Problem& problem, NodeInfo& node, const Broker& broker,
                    const std::vector<double>& log_bytes) {
  const bool has_capacities = std::ranges::all_of(broker.log_dirs, [](const LogDir& dir) {
    return dir.failed || dir.capacity_bytes.value_or(0) > 0;
  });
  double room = 0;
  node.largest_arrival = -1;
  for (Dir at = node.first_dir; at < node.end_dir; ++at) {
    const LogDir& given = broker.log_dirs[at - node.first_dir];
    const Space space = space_of(given, log_bytes[at], problem.options.max_disk);
    DirInfo& dir = problem.dirs[at];
    dir.other_bytes = space.used - log_bytes[at];
    dir.limit = space.limit;
    if (!dir.usable) continue;
    if (has_capacities) dir.weight = static_cast<double>(*given.capacity_bytes);
    room += std::max(0.0, space.room());
    node.largest_arrival = std::max(node.largest_arrival, space.room());
  }
  return room;
}

void record_sizes(Problem& problem, const PartInfo& part, const Partition& partition) {
  bool differs = !problem.start_size.empty() || !partition.offline.empty();
  for (const auto& size : partition.replica_size_bytes) {
    differs |= size && size != partition.size_bytes;
  }
  if (!differs) return;
  if (problem.start_size.empty()) {
    for (const PartInfo& each : problem.parts) problem.start_size.resize(each.end(), each.size);
  }
  problem.start_size.resize(part.end(), part.size);
  for (std::size_t at = 0; at < partition.replicas.size(); ++at) {
    problem.start_size[part.first + at] =
        static_cast<double>(partition.replica_size(at).value_or(0));
  }
}

}  // namespace

void add_dirs(Problem& problem, const Snapshot& snapshot) {
  for (Node at = 0; at < std::ssize(snapshot.brokers); ++at) {
    const std::vector<LogDir>& dirs = snapshot.brokers[at].log_dirs;
    if (dirs.size() < 2) continue;
    NodeInfo& node = problem.nodes[at];
    node.first_dir = static_cast<Dir>(problem.dirs.size());
    for (const LogDir& dir : dirs) {
      problem.dirs.push_back({.node = at, .usable = node.member && !dir.failed});
    }
    node.end_dir = static_cast<Dir>(problem.dirs.size());
  }
}

void add_replica_details(Problem& problem, const Snapshot& snapshot, const Partition& partition) {
  const PartInfo& part = problem.parts.back();
  record_sizes(problem, part, partition);
  if (problem.dirs.empty()) return;
  problem.start.dir.resize(part.end(), kNone);
  for (Slot at = 0; at < std::ssize(partition.log_dirs); ++at) {
    const Node node = problem.start.node[part.first + at];
    if (problem.nodes[node].failed_disk) continue;
    const std::vector<LogDir>& dirs = snapshot.brokers[node].log_dirs;
    const auto found = std::ranges::find(dirs, partition.log_dirs[at], &LogDir::path);
    if (dirs.size() < 2 || found == dirs.end()) continue;
    problem.start.dir[part.first + at] =
        problem.nodes[node].first_dir + static_cast<Dir>(found - dirs.begin());
  }
}

void measure_disks(Problem& problem, const Snapshot& snapshot) {
  const Usage logs = usage_of(problem, problem.start);
  for (Node at = 0; at < std::ssize(snapshot.brokers); ++at) {
    const Broker& broker = snapshot.brokers[at];
    NodeInfo& node = problem.nodes[at];
    const double log_bytes = logs.nodes[at][kDisk] + static_cast<double>(broker.hidden_bytes);
    const Space space = space_of(broker, log_bytes, problem.options.max_disk);
    node.other[kFill] = node.other[kDisk] = space.used - logs.nodes[at][kDisk];
    node.empty_bytes = space.used + static_cast<double>(broker.free_bytes.value_or(0));
    node.fill_limit = node.arrival_limit = space.limit;
    if (broker.log_dirs.size() == 1) {
      const Space dir = space_of(broker.log_dirs[0], log_bytes, problem.options.max_disk);
      node.fill_limit = node.arrival_limit = std::min(space.limit, space.used + dir.room());
      if (broker.log_dirs[0].failed) node.largest_arrival = -1;
    } else if (!broker.log_dirs.empty()) {
      const double room = measure_dirs(problem, node, broker, logs.dirs);
      node.arrival_limit = std::min(space.limit, space.used + room);
    }
  }
}

}  // namespace weir::balancer::planning
