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

bool has_dir_capacities(const Broker& broker) {
  return std::ranges::all_of(broker.log_dirs, [](const LogDir& dir) {
    return dir.failed || dir.capacity_bytes.value_or(0) > 0;
  });
}

// Returns the room in all of the broker's directories together.
double measure_dirs(Problem& problem, BrokerInfo& broker, const Broker& described,
                    const ByDir<double>& log_bytes) {
  const bool has_capacities = has_dir_capacities(described);
  double room = 0;
  broker.largest_arrival = -1;
  for (const DirIndex at : broker.dirs) {
    const LogDir& given = described.log_dirs[at - broker.dirs.first];
    const Space space = space_of(given, log_bytes[at], problem.options.max_disk);
    DirInfo& dir = problem.dirs[at];
    dir.other_bytes = space.used - log_bytes[at];
    dir.limit = space.limit;
    if (!dir.usable) continue;
    if (has_capacities) dir.weight = static_cast<double>(*given.capacity_bytes);
    if (!dir.receives) continue;
    room += std::max(0.0, space.room());
    broker.largest_arrival = std::max(broker.largest_arrival, space.room());
  }
  return room;
}

// Leaves a broker's removed directories out of its limit and its shares, as it does an empty one
// that is cordoned. The logs in them stay part of its load, since they need a place. `open_limit`
// is its load once the directories that receive are full.
void leave_out_dirs(Problem& problem, BrokerInfo& broker, const Broker& described,
                    const ByDir<double>& log_bytes, double open_limit) {
  double weights = 0;
  double kept_weights = 0;
  double other_bytes = 0;
  double leaving = 0;
  double space = 0;  // Used and free.
  const bool has_capacities = has_dir_capacities(described);
  for (const DirIndex at : broker.dirs) {
    const DirInfo& dir = problem.dirs[at];
    const LogDir& given = described.log_dirs[at - broker.dirs.first];
    if (given.failed) continue;
    const double weight = has_capacities ? static_cast<double>(*given.capacity_bytes) : 1;
    weights += weight;
    if (!dir.removed && (!given.cordoned || log_bytes[at] > 0)) {
      kept_weights += weight;
      continue;
    }
    other_bytes += dir.other_bytes;
    leaving += log_bytes[at];
    space += dir.other_bytes + log_bytes[at] + static_cast<double>(given.free_bytes.value_or(0));
  }
  if (kept_weights == weights || kept_weights == 0) return;
  const double kept = broker.kept_capacity = kept_weights / weights;
  other_bytes = std::clamp(other_bytes, 0.0, std::max(0.0, broker.other[kDisk]));
  broker.weight[kDisk] *= kept;
  broker.weight[kReplicas] *= kept;
  broker.other[kDiskLimit] = broker.other[kDisk] -= other_bytes;
  broker.empty_bytes -= space;
  const double limit =
      described.capacity_bytes ? std::floor(broker.disk_limit * kept) : broker.disk_limit - space;
  broker.disk_limit = std::min(limit, broker.disk_limit - other_bytes);
  broker.arrival_limit = std::min(broker.disk_limit, open_limit - other_bytes - leaving);
}

void record_copy_size(Problem& problem, const Partition& partition) {
  if (!partition.copy_bytes && problem.copy_sizes.empty()) return;
  if (problem.copy_sizes.empty()) {
    for (const PartitionInfo& each : problem.partitions) problem.copy_sizes.push_back(each.size);
    problem.copy_sizes.pop_back();
  }
  problem.copy_sizes.push_back(static_cast<double>(partition.bytes_to_copy()));
}

void record_sizes(Problem& problem, const PartitionInfo& info, const Partition& partition) {
  bool differs = !problem.start_size.empty() || !partition.offline.empty();
  for (const auto& size : partition.replica_size_bytes) {
    differs |= size && size != partition.size_bytes;
  }
  if (!differs) return;
  if (problem.start_size.empty()) {
    for (const PartitionInfo& each : problem.partitions)
      problem.start_size.resize(each.end(), each.size);
  }
  problem.start_size.resize(info.end(), info.size);
  for (std::size_t at = 0; at < partition.replicas.size(); ++at) {
    problem.start_size[info.first + at] =
        static_cast<double>(partition.replica_size(at).value_or(0));
  }
}

}  // namespace

void add_dirs(Problem& problem, const Snapshot& snapshot) {
  for (const BrokerIndex at : real_brokers(snapshot)) {
    const std::vector<LogDir>& dirs = broker_of(snapshot, at).log_dirs;
    if (dirs.size() < 2) continue;
    BrokerInfo& broker = problem.brokers[at];
    broker.dirs.first = problem.dirs.end_index();
    for (const LogDir& dir : dirs) {
      const bool works = broker.member && !dir.failed;
      const bool removed = works && has_dir(problem.options.remove_dirs, broker.id, dir.path);
      problem.dirs.push_back({.broker = at,
                              .usable = works && !removed,
                              .receives = works && !removed && !dir.cordoned,
                              .removed = removed});
      problem.removes_dirs |= removed;
      broker.gives |= removed;
    }
    broker.dirs.limit = problem.dirs.end_index();
  }
}

void add_replica_details(Problem& problem, const Snapshot& snapshot, const Partition& partition) {
  const PartitionInfo& info = problem.partitions.back();
  record_sizes(problem, info, partition);
  record_copy_size(problem, partition);
  if (problem.dirs.empty()) return;
  problem.start.dir.resize(info.end(), kNone);
  for (std::size_t at = 0; at < partition.log_dirs.size(); ++at) {
    const BrokerIndex broker = problem.start.broker[info.first + at];
    if (problem.brokers[broker].failed_disk) continue;
    const std::vector<LogDir>& dirs = broker_of(snapshot, broker).log_dirs;
    const auto found = std::ranges::find(dirs, partition.log_dirs[at], &LogDir::path);
    if (dirs.size() < 2 || found == dirs.end()) continue;
    problem.start.dir[info.first + at] =
        problem.brokers[broker].dirs.first + (found - dirs.begin());
  }
}

void measure_disks(Problem& problem, const Snapshot& snapshot) {
  const Usage logs = usage_of(problem, problem.start);
  for (const BrokerIndex at : real_brokers(snapshot)) {
    const Broker& described = broker_of(snapshot, at);
    BrokerInfo& broker = problem.brokers[at];
    const double log_bytes = logs.brokers[at][kDisk] + static_cast<double>(described.hidden_bytes);
    const Space space = space_of(described, log_bytes, problem.options.max_disk);
    broker.other[kDiskLimit] = broker.other[kDisk] = space.used - logs.brokers[at][kDisk];
    broker.empty_bytes = space.used + static_cast<double>(described.free_bytes.value_or(0));
    broker.disk_limit = broker.arrival_limit = space.limit;
    if (described.log_dirs.size() == 1) {
      const Space dir = space_of(described.log_dirs[0], log_bytes, problem.options.max_disk);
      broker.disk_limit = broker.arrival_limit = std::min(space.limit, space.used + dir.room());
      if (described.log_dirs[0].failed || described.log_dirs[0].cordoned)
        broker.largest_arrival = -1;
    } else if (!described.log_dirs.empty()) {
      const double room = measure_dirs(problem, broker, described, logs.dirs);
      broker.arrival_limit = std::min(space.limit, space.used + room);
      if (broker.member) leave_out_dirs(problem, broker, described, logs.dirs, space.used + room);
    } else if (has_dir_of(problem.options.remove_dirs, broker.id)) {
      broker.largest_arrival = -1;  // No other directory could be named.
    }
  }
}

}  // namespace weir::balancer::planning
