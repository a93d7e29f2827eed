#include "connectors/balancer/verify/disk_usage.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "weir/units.h"

namespace weir::balancer {

double DiskUsage::Volume::fill(std::int64_t extra) const {
  if (!capacity) return 0;
  const std::int64_t used = (free ? *capacity - *free : log_bytes) + growth + extra;
  return static_cast<double>(used) / static_cast<double>(std::max<std::int64_t>(*capacity, 1));
}

std::optional<std::size_t> DiskUsage::Disks::find(std::string_view dir) const {
  if (dir.empty()) return dirs.size() == 1 ? std::optional<std::size_t>(0) : std::nullopt;
  const auto found = std::ranges::find(broker->log_dirs, dir, &LogDir::path);
  if (found == broker->log_dirs.end()) return std::nullopt;
  return found - broker->log_dirs.begin();
}

// Kafka takes the working directory that is not cordoned with the fewest logs. Among equals, assume
// the fullest.
std::optional<std::size_t> DiskUsage::Disks::kafkas_choice(std::int64_t bytes) const {
  const auto rank = [&](std::size_t i) { return std::pair(dirs[i].logs, -dirs[i].fill(bytes)); };
  std::optional<std::size_t> choice;
  for (std::size_t i = 0; i < dirs.size(); ++i) {
    if (broker->log_dirs[i].failed || dirs[i].closed) continue;
    if (!choice || rank(i) < rank(*choice)) choice = i;
  }
  return choice;
}

DiskUsage::DiskUsage(const Snapshot& snapshot, const BrokerLookup& index, double max_disk,
                     DirSet removed)
    : index_(index), max_disk_(max_disk), removed_(std::move(removed)) {
  bool needs_logs = false;
  for (const Broker& broker : snapshot.brokers) {
    Disks& disks = disks_.emplace_back(
        Disks{&broker, {broker.capacity_bytes, broker.free_bytes, broker.hidden_bytes}});
    for (const LogDir& dir : broker.log_dirs) {
      disks.dirs.push_back({dir.capacity_bytes, dir.free_bytes});
      disks.dirs.back().closed = dir.cordoned || has_dir(removed_, broker.id, dir.path);
    }
    needs_logs |= !broker.log_dirs.empty() || (broker.capacity_bytes && !broker.free_bytes);
  }
  if (needs_logs) count_logs(snapshot);
}

void DiskUsage::count_logs(const Snapshot& snapshot) {
  for (const Topic& topic : snapshot.topics) {
    for (const Partition& partition : topic.partitions) {
      for (std::size_t i = 0; i < partition.replicas.size(); ++i) {
        Disks& disks = disks_[index_.find(partition.replicas[i])];
        const std::int64_t bytes = partition.replica_size(i).value_or(0);
        disks.whole.log_bytes += bytes;
        std::string_view dir;
        if (!partition.log_dirs.empty()) dir = partition.log_dirs[i];
        if (const auto place = disks.find(dir)) {
          disks.dirs[*place].log_bytes += bytes;
          ++disks.dirs[*place].logs;
        }
      }
    }
  }
}

std::string DiskUsage::excess(const Volume& volume) const {
  constexpr double kRounding = 1 + 1e-9;
  if (volume.fill() > max_disk_ * kRounding) {
    return fmt::format("{:.1f}% full, above the limit of {:g}%", 100 * volume.fill(),
                       100 * max_disk_);
  }
  if (!volume.capacity && volume.free && volume.growth > *volume.free) {
    return format_size(static_cast<double>(volume.growth - *volume.free)) + " short of space";
  }
  return {};
}

std::string_view DiskUsage::assumed_dir(BrokerId broker, std::int64_t bytes) const {
  const Disks& disks = disks_[index_.find(broker)];
  const auto place = disks.kafkas_choice(bytes);
  return place ? disks.broker->log_dirs[*place].path : std::string_view{};
}

std::string DiskUsage::check_dir(BrokerId broker, std::string_view dir) const {
  const Disks& disks = disks_[index_.find(broker)];
  if (disks.dirs.empty()) return {};
  const auto place = disks.find(dir);
  if (!place) return fmt::format("broker {} has no log directory {}", broker, dir);
  if (!disks.broker->log_dirs[*place].failed) return {};
  return fmt::format("log directory {} of broker {} has failed", dir, broker);
}

bool DiskUsage::is_closed(BrokerId broker, std::string_view dir) const {
  const Disks& disks = disks_[index_.find(broker)];
  const auto place = disks.find(dir);
  return place && disks.dirs[*place].closed;
}

std::string_view DiskUsage::uncordoned_removed_dir(BrokerId broker) const {
  for (const LogDir& dir : disks_[index_.find(broker)].broker->log_dirs) {
    if (!dir.failed && !dir.cordoned && has_dir(removed_, broker, dir.path)) return dir.path;
  }
  return {};
}

std::string DiskUsage::enter_dir(BrokerId broker, std::string_view dir, std::int64_t bytes) {
  Disks& disks = disks_[index_.find(broker)];
  if (disks.dirs.empty()) return {};
  if (std::string fault = dir.empty() ? "" : check_dir(broker, dir); !fault.empty()) return fault;
  const auto place = dir.empty() ? disks.kafkas_choice(bytes) : disks.find(dir);
  if (!place) {
    const bool closed = std::ranges::any_of(disks.dirs, &Volume::closed);
    return fmt::format("every log directory of broker {} {}", broker,
                       closed ? "is cordoned, being emptied or failed" : "has failed");
  }

  Volume& volume = disks.dirs[*place];
  volume.growth += bytes;
  ++volume.logs;
  if (volume.closed) {
    return fmt::format("log directory {} of broker {} is {}", dir, broker,
                       has_dir(removed_, broker, dir) ? "being emptied" : "cordoned");
  }
  const std::string state = excess(volume);
  if (state.empty()) return {};
  const bool guessed = dir.empty() && disks.dirs.size() > 1;
  return fmt::format("{} more would leave log directory {} of broker {} {}{}",
                     format_size(static_cast<double>(bytes)), disks.broker->log_dirs[*place].path,
                     broker, state,
                     guessed ? "; Kafka may choose it unless log_dirs names another" : "");
}

std::string DiskUsage::arrive(BrokerId broker, std::string_view dir, std::int64_t bytes) {
  Volume& whole = disks_[index_.find(broker)].whole;
  whole.growth += bytes;
  std::string dir_fault = enter_dir(broker, dir, bytes);
  const std::string state = excess(whole);
  if (state.empty() || (!dir.empty() && !check_dir(broker, dir).empty())) return dir_fault;
  return fmt::format("{} more would leave broker {} {}", format_size(static_cast<double>(bytes)),
                     broker, state);
}

void DiskUsage::leave_dir(BrokerId broker, std::string_view dir, std::int64_t bytes) {
  Disks& disks = disks_[index_.find(broker)];
  if (const auto place = disks.find(dir)) {
    disks.dirs[*place].growth -= bytes;
    --disks.dirs[*place].logs;
  }
}

void DiskUsage::depart(BrokerId broker, std::string_view dir, std::int64_t bytes) {
  disks_[index_.find(broker)].whole.growth -= bytes;
  leave_dir(broker, dir, bytes);
}

std::vector<std::string> DiskUsage::overfull() const {
  std::vector<std::string> sentences;
  for (const Disks& disks : disks_) {
    const Broker& broker = *disks.broker;
    if (!broker.alive) continue;
    if (const std::string state = excess(disks.whole); !state.empty()) {
      sentences.push_back(fmt::format("broker {} is left {}", broker.id, state));
      continue;
    }
    for (std::size_t i = 0; i < disks.dirs.size(); ++i) {
      const std::string state = excess(disks.dirs[i]);
      if (state.empty() || broker.log_dirs[i].failed) continue;
      sentences.push_back(fmt::format("log directory {} of broker {} is left {}",
                                      broker.log_dirs[i].path, broker.id, state));
    }
  }
  return sentences;
}

}  // namespace weir::balancer
