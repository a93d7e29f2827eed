#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "connectors/kafka/producer/batch_sender.h"

namespace weir::kafka {

// Where a source partition's records lie in their destination topic, closely enough to send again
// what that loses. It reads no clock and calls nothing.
struct OffsetMap {
  // All records before `source` lie before `destination`, and the next `length` follow one by one.
  struct Run {
    std::int64_t source = 0;
    std::int64_t destination = 0;
    std::int64_t length = 0;
    bool operator==(const Run&) const = default;
  };

  void add(const Receipt& receipt);
  void confirm(std::int32_t partition, const Acknowledged& found);

  [[nodiscard]] bool reaches_past(std::int32_t partition, std::int64_t end) const;

  struct Repair {
    std::optional<std::int64_t> from;  // The source offset to send again from.
    bool whole = false;                // That brings back all that was lost.
    bool operator==(const Repair&) const = default;
  };

  // Forgets what the partition had from `end` on.
  [[nodiscard]] Repair truncate(std::int32_t partition, std::int64_t end);

  bool operator==(const OffsetMap&) const = default;

  std::map<std::int32_t, Acknowledged> ends;  // By destination partition.
  std::vector<Run> runs;                      // Only while there is one of those.
};

}  // namespace weir::kafka
