#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "connectors/balancer/model/snapshot.h"
#include "weir/units.h"

namespace weir::balancer {

struct DiskName {
  BrokerId broker{};
  std::string dir;  // Empty for all of the broker's together.
  auto operator<=>(const DiskName&) const = default;
};

// Partitions' sizes at up to 96 evenly spread times. A disk's growth is that of the partitions that
// it has now, wherever they were, so a reassignment is no growth.
class DiskHistory {
 public:
  // Whether a round of this time is far enough from the last to be needed.
  [[nodiscard]] bool wants(std::int64_t time_ms) const;

  // Ignores a round that is not the newest. One of another cluster starts the history again.
  void add(const Snapshot& round);

  [[nodiscard]] std::size_t rounds() const { return samples_.size(); }
  [[nodiscard]] Millis span() const;

  // Bytes a day, and 0 for a disk that does not grow. One of which nothing was measured is left
  // out.
  [[nodiscard]] std::map<DiskName, double> growth() const;

 private:
  struct Sample {
    std::int64_t time_ms = 0;
    std::vector<float> sizes;                     // By partition's row.
    std::map<std::uint32_t, double> other_bytes;  // By disk's row: what is used and is no log.
  };

  [[nodiscard]] std::uint32_t disk_row(BrokerId broker, const std::string& dir);
  void add_partitions(const Snapshot& round, Sample& sample, std::vector<double>& log_bytes);
  [[nodiscard]] std::vector<float> sizes_of(std::size_t row) const;

  std::string cluster_;
  std::int64_t step_ms_ = 60'000;
  std::vector<Sample> samples_;
  std::map<DiskName, std::uint32_t> disk_rows_;
  std::unordered_map<std::string, std::unordered_map<std::int32_t, std::uint32_t>> partition_rows_;
  std::vector<std::vector<std::uint32_t>> disks_of_;  // By partition's row: where it was last.
};

}  // namespace weir::balancer
