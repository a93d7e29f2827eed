#include "connectors/balancer/history/disk_history.h"

#include <algorithm>
#include <span>

#include "connectors/balancer/history/trend.h"

namespace weir::balancer {
namespace {

constexpr std::size_t kMostSamples = 96;
constexpr double kDayMs = 86'400'000;

// In place of a size.
constexpr float kAbsent = -2;
constexpr float kUnsized = -1;

// A topic that is replaced each day is no growth. But once nothing has been deleted for this long,
// a deletion no longer hides how the newer topics rise.
constexpr double kDaysWithoutDeletion = 2;

double rise_of_passing(std::span<const TimedValue> sums, std::size_t last_deletion) {
  const std::span since = sums.subspan(last_deletion);
  const bool is_long = since.back().time - since.front().time >= kDaysWithoutDeletion;
  return std::max(rate_of_rise(sums), is_long ? rate_of_rise(since) : 0);
}

}  // namespace

bool DiskHistory::wants(std::int64_t time_ms) const {
  return samples_.empty() || time_ms - samples_.back().time_ms >= step_ms_;
}

Millis DiskHistory::span() const {
  return Millis{samples_.empty() ? 0 : samples_.back().time_ms - samples_.front().time_ms};
}

std::uint32_t DiskHistory::disk_row(BrokerId broker, const std::string& dir) {
  return disk_rows_.try_emplace({broker, dir}, disk_rows_.size()).first->second;
}

void DiskHistory::add_partitions(const Snapshot& round, Sample& sample,
                                 std::vector<double>& log_bytes) {
  for (const Topic& topic : round.topics) {
    auto& rows = partition_rows_[topic.name];
    for (const Partition& partition : topic.partitions) {
      const std::uint32_t row = rows.try_emplace(partition.index, disks_of_.size()).first->second;
      if (row == disks_of_.size()) disks_of_.emplace_back();
      sample.sizes.resize(disks_of_.size(), kAbsent);
      sample.sizes[row] =
          partition.size_bytes ? static_cast<float>(*partition.size_bytes) : kUnsized;
      disks_of_[row].clear();
      const auto place = [&](std::size_t at, const std::string& dir) {
        const BrokerId broker = partition.replicas[at];
        const std::uint32_t disk = disk_row(broker, dir);
        log_bytes.resize(disk_rows_.size());
        log_bytes[disk] += static_cast<double>(partition.replica_size(at).value_or(0));
        if (std::ranges::count(partition.removing, broker) == 0) disks_of_[row].push_back(disk);
      };
      for (std::size_t at = 0; at < partition.replicas.size(); ++at) {
        place(at, "");
        if (!partition.log_dirs.empty() && !partition.log_dirs[at].empty())
          place(at, partition.log_dirs[at]);
      }
    }
  }
}

void DiskHistory::add(const Snapshot& round) {
  if (round.cluster != cluster_) *this = {};
  cluster_ = round.cluster;
  Sample sample{.time_ms = round.taken_at_ms.value_or(0)};
  if (!samples_.empty() && sample.time_ms <= samples_.back().time_ms) return;
  std::vector<double> log_bytes;
  add_partitions(round, sample, log_bytes);
  const auto add_other = [&](BrokerId broker, const std::string& dir, const auto& disk) {
    const std::uint32_t row = disk_row(broker, dir);
    log_bytes.resize(disk_rows_.size());
    if (!disk.capacity_bytes || !disk.free_bytes) return;
    sample.other_bytes[row] =
        static_cast<double>(*disk.capacity_bytes - *disk.free_bytes) - log_bytes[row];
  };
  for (const Broker& broker : round.brokers) {
    add_other(broker.id, "", broker);
    for (const LogDir& dir : broker.log_dirs) add_other(broker.id, dir.path, dir);
  }

  if (samples_.size() == kMostSamples) {
    for (std::size_t at = 1; at < kMostSamples / 2; ++at)
      samples_[at] = std::move(samples_[2 * at]);
    samples_.resize(kMostSamples / 2);
    step_ms_ = span().count() / std::ssize(samples_);
  }
  samples_.push_back(std::move(sample));
}

// An unknown size is the one before it, or the first that is known.
std::vector<float> DiskHistory::sizes_of(std::size_t row) const {
  std::vector<float> sizes;
  sizes.reserve(samples_.size());
  for (const Sample& sample : samples_)
    sizes.push_back(row < sample.sizes.size() ? sample.sizes[row] : kAbsent);
  const auto first = std::ranges::find_if(sizes, [](float size) { return size >= 0; });
  float known = first == sizes.end() ? 0 : *first;
  for (float& size : sizes) {
    if (size == kUnsized) size = known;
    if (size >= 0) known = size;
  }
  return sizes;
}

// Partitions that came or went are summed apart. So a deleted topic hides no other's growth, and
// one that replaces it adds none.
std::map<DiskName, double> DiskHistory::growth() const {
  std::vector<TimedValue> zeros;
  zeros.reserve(samples_.size());
  for (const Sample& sample : samples_)
    zeros.push_back({.time = static_cast<double>(sample.time_ms - samples_[0].time_ms) / kDayMs});
  std::vector lasting(disk_rows_.size(), zeros);
  std::vector passing(disk_rows_.size(), zeros);
  std::vector<std::size_t> last_deletion(disk_rows_.size());
  std::vector<bool> holds_any(disk_rows_.size());
  std::vector<bool> has_sizes(disk_rows_.size());
  for (std::size_t row = 0; row < disks_of_.size(); ++row) {
    const bool sized = std::ranges::any_of(samples_, [&](const Sample& sample) {
      return row < sample.sizes.size() && sample.sizes[row] >= 0;
    });
    const std::vector<float> sizes = sizes_of(row);
    auto& sums = std::ranges::count(sizes, kAbsent) == 0 ? lasting : passing;
    for (const std::uint32_t disk : disks_of_[row]) {
      holds_any[disk] = true;
      if (sized) has_sizes[disk] = true;
      for (std::size_t at = 0; at < sizes.size(); ++at) {
        sums[disk][at].value += std::max(0.0F, sizes[at]);
        if (at > last_deletion[disk] && sizes[at] == kAbsent && sizes[at - 1] != kAbsent)
          last_deletion[disk] = at;
      }
    }
  }

  std::map<DiskName, double> growth;
  for (const auto& [name, disk] : disk_rows_) {
    std::vector<TimedValue> other;
    for (std::size_t at = 0; at < samples_.size(); ++at) {
      const auto found = samples_[at].other_bytes.find(disk);
      if (found != samples_[at].other_bytes.end()) other.push_back({zeros[at].time, found->second});
    }
    if (holds_any[disk] && !has_sizes[disk] && other.empty()) continue;
    growth[name] = rate_of_rise(lasting[disk]) +
                   rise_of_passing(passing[disk], last_deletion[disk]) + rate_of_rise(other);
  }
  return growth;
}

}  // namespace weir::balancer
