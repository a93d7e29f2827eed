#include "connectors/balancer/model/shared_volumes.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace weir::balancer {
namespace {

constexpr double kMiB = 1 << 20;

struct Figures {
  double capacity = 0;
  double free = 0;
  double logs = 0;
};

bool is_measured(const LogDir& dir) {
  return !dir.failed && dir.capacity_bytes && dir.free_bytes && dir.capacity_bytes <= kMaxDiskBytes;
}

Figures figures_of(const LogDir& dir, double logs) {
  return {static_cast<double>(*dir.capacity_bytes), static_cast<double>(*dir.free_bytes), logs};
}

// Directories are measured a moment apart, while the volume is written to.
double drift(const Figures& dir) { return std::min(dir.capacity / 1000, 256 * kMiB); }

bool look_alike(const Figures& one, const Figures& other) {
  return one.capacity == other.capacity &&
         std::abs(one.free - other.free) <=
             std::max(drift(one), std::abs(one.logs - other.logs) / 1000);
}

// For two that look alike. Free space that differs as the logs do is that of two disks, and so is
// used space that could not hold the logs of both.
bool are_two_disks(const Figures& one, const Figures& other) {
  const double more_logs = one.logs - other.logs;
  if (std::abs(more_logs) >= kMiB &&
      std::abs(other.free - one.free - more_logs) <= std::abs(more_logs) / 4) {
    return true;
  }
  return std::abs(more_logs) <= drift(one) &&
         one.capacity - one.free < 0.75 * (one.logs + other.logs);
}

// Disks that are filled evenly may look alike by chance. A disk that looks like no other shows how
// much of one is not logs, and a directory with just that overhead has no room for another's logs.
bool is_alone(const Figures& one, const Figures& other, std::span<const Figures> all) {
  const auto overhead = [](const Figures& dir) { return dir.capacity - dir.free - dir.logs; };
  return other.logs > 4 * drift(one) && std::ranges::any_of(all, [&](const Figures& third) {
           const auto is_like = [&](const Figures& each) { return look_alike(third, each); };
           return third.capacity == one.capacity && std::ranges::count_if(all, is_like) == 1 &&
                  std::abs(overhead(third) - overhead(one)) <= drift(one);
         });
}

// For each directory, the first of those that may be on its volume.
std::vector<std::size_t> volumes_of(const std::vector<LogDir>& dirs, auto&& may_share) {
  std::vector<std::size_t> volume(dirs.size());
  std::iota(volume.begin(), volume.end(), 0);
  for (std::size_t i = 0; i < dirs.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      if (!is_measured(dirs[i]) || !is_measured(dirs[j]) || !may_share(i, j)) continue;
      const std::size_t kept = std::min(volume[i], volume[j]);
      const std::size_t merged = std::max(volume[i], volume[j]);
      std::ranges::replace(volume, merged, kept);
    }
  }
  return volume;
}

void give_part(LogDir& dir, std::int64_t sharers) {
  *dir.capacity_bytes /= sharers;
  *dir.free_bytes /= sharers;
  dir.shared_by = static_cast<std::int32_t>(sharers);
}

bool may_be_whole_volume(const LogDir& dir) {
  return is_measured(dir) && dir.shared_by == 0 && dir.free_bytes < dir.capacity_bytes;
}

// By directory; the logs of an unknown directory are under the empty path.
using LogBytes = std::map<std::string_view, double>;

bool split_stored(std::vector<LogDir>& dirs, LogBytes& logs) {
  const auto figures = [&](std::size_t i) { return figures_of(dirs[i], logs[dirs[i].path]); };
  std::vector<Figures> all;
  for (std::size_t i = 0; i < dirs.size(); ++i) {
    if (may_be_whole_volume(dirs[i])) all.push_back(figures(i));
  }
  const std::vector<std::size_t> volume = volumes_of(dirs, [&](std::size_t i, std::size_t j) {
    return may_be_whole_volume(dirs[i]) && may_be_whole_volume(dirs[j]) &&
           look_alike(figures(i), figures(j)) && !are_two_disks(figures(i), figures(j)) &&
           !is_alone(figures(i), figures(j), all);
  });
  std::vector<double> held(dirs.size(), logs[""]);
  for (std::size_t i = 0; i < dirs.size(); ++i) held[volume[i]] += logs[dirs[i].path];
  const std::vector<LogDir> whole = dirs;
  for (std::size_t i = 0; i < dirs.size(); ++i) {
    const auto sharers = std::ranges::count(volume, volume[i]);
    if (sharers < 2) continue;
    const Figures first = figures_of(whole[volume[i]], 0);
    if (first.capacity - first.free >= held[volume[i]]) give_part(dirs[i], sharers);
  }
  return dirs != whole;
}

}  // namespace

void split_reported_volumes(std::vector<LogDir>& dirs, std::span<const double> log_bytes) {
  std::vector<bool> in_doubt(dirs.size());
  std::vector<Figures> all;
  for (std::size_t i = 0; i < dirs.size(); ++i) {
    if (is_measured(dirs[i])) all.push_back(figures_of(dirs[i], log_bytes[i]));
  }
  const std::vector<std::size_t> volume = volumes_of(dirs, [&](std::size_t i, std::size_t j) {
    const Figures one = figures_of(dirs[i], log_bytes[i]);
    const Figures other = figures_of(dirs[j], log_bytes[j]);
    if (!look_alike(one, other)) return false;
    in_doubt[i] = in_doubt[j] = true;
    return !are_two_disks(one, other) && !is_alone(one, other, all);
  });
  for (std::size_t i = 0; i < dirs.size(); ++i) {
    if (in_doubt[i]) give_part(dirs[i], std::ranges::count(volume, volume[i]));
  }
}

void split_stored_volumes(Snapshot& snapshot) {
  std::map<BrokerId, LogBytes> logs;
  for (const Broker& broker : snapshot.brokers) {
    if (std::ranges::count_if(broker.log_dirs, may_be_whole_volume) < 2) continue;
    logs[broker.id][""] = static_cast<double>(broker.hidden_bytes);
  }
  if (logs.empty()) return;
  for (const Topic& topic : snapshot.topics) {
    for (const Partition& partition : topic.partitions) {
      for (std::size_t i = 0; i < partition.replicas.size(); ++i) {
        const auto held = logs.find(partition.replicas[i]);
        if (held == logs.end()) continue;
        const auto dir = partition.log_dirs.empty() ? std::string_view{} : partition.log_dirs[i];
        held->second[dir] += static_cast<double>(partition.replica_size(i).value_or(0));
      }
    }
  }
  bool changed = false;
  for (Broker& broker : snapshot.brokers) {
    const auto held = logs.find(broker.id);
    if (held != logs.end()) changed |= split_stored(broker.log_dirs, held->second);
  }
  if (changed) normalize(snapshot);  // It lowers the brokers' own figures to their directories'.
}

}  // namespace weir::balancer
