#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "framework/api/record.h"

namespace weir::balancer {

// The epoch of the lease that a record was written under, and whose lease that is. A datastream
// that is made anew counts its epochs from the start, and so is another writer.
inline constexpr std::string_view kEpochHeader = "weir-epoch";
inline constexpr std::string_view kWriterHeader = "weir-writer";

// Drops what a frozen host wrote after it had lost its lease. What it wrote before its successor
// began is history, and passes in whatever order the partitions are read.
class EpochFence {
 public:
  [[nodiscard]] bool admits(const Record& record);

 private:
  struct Writer {
    std::string name;
    std::int64_t epoch;  // The highest, and the times of its records.
    std::int64_t first_ms;
    std::int64_t last_ms;
  };
  std::vector<Writer> writers_;
};

}  // namespace weir::balancer
