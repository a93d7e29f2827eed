#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "connectors/balancer/model/snapshot.h"
#include "weir/clock.h"

namespace weir::balancer {

// A partition's log, as its leader had it at one time.
struct LogState {
  Instant at;
  BrokerId leader{};

  // The first offset that `size_bytes` covers, which is after those in remote storage. Not every
  // broker with tiered storage tells it.
  std::optional<std::int64_t> start_offset = 0;

  std::int64_t end_offset = 0;
  std::int64_t size_bytes = 0;

  // Retention moves its start, a whole segment at a time. Otherwise only a client does, which may
  // free no bytes.
  bool expires = true;
};

// Estimates one partition's bytes in, as records a second times the mean size of a record. Growth
// in size alone would be wrong whenever retention or compaction has run.
class TrafficMeter {
 public:
  // Bytes a second since the last call; unknown at first, and after the log was made anew.
  [[nodiscard]] std::optional<double> observe(const LogState& log);

 private:
  void learn(double record_bytes);
  [[nodiscard]] double record_bytes() const;

  std::optional<LogState> last_;

  // The latest measures of a record's size. Sizes and offsets are read a moment apart, so one that
  // straddles a deletion is far off; the median leaves it out.
  std::array<float, 3> measures_{};
  std::uint8_t measured_ = 0;
};

}  // namespace weir::balancer
