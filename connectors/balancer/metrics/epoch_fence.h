#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weir/record.h"

namespace weir::balancer {

// The epoch of the lease that a record was written under, and whose lease that is. A datastream
// that is made anew or restored counts its epochs from the start, and so is another writer.
inline constexpr std::string_view kEpochHeader = "weir-epoch";
inline constexpr std::string_view kWriterHeader = "weir-writer";

// Drops what a frozen host wrote after it had lost its lease. What it wrote before its successor
// began is history, and passes in whatever order the partitions are read. Such a host writes at
// most one round, so a lower epoch that goes on to a second one is a writer that began anew.
class EpochFence {
 public:
  [[nodiscard]] bool admits(const Record& record);

 private:
  struct Writer {
    std::string name;
    std::int64_t epoch;  // The highest, and the times of its records.
    std::int64_t first_ms;
    std::int64_t last_ms;
    std::optional<std::pair<std::int64_t, std::int64_t>> dropped;  // The last: its epoch and time.

    [[nodiscard]] bool goes_on_alone(std::int64_t lower_epoch, std::int64_t time_ms) const {
      return dropped && dropped->first == lower_epoch && last_ms < dropped->second &&
             dropped->second < time_ms;
    }
  };
  std::vector<Writer> writers_;
};

}  // namespace weir::balancer
