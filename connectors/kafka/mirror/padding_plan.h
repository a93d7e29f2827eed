#pragma once

#include <map>
#include <optional>
#include <string>

#include "connectors/kafka/protocol/types.h"

// Where identical offsets need padding, and what weir stores of it. It reads no clock and calls
// nothing.
namespace weir::kafka {

// One destination topic's entry in the map topic.
struct Padding {
  struct Range {
    std::int64_t from = 0;  // The record there has the producer's sequence 0.
    std::int64_t to = 0;
    bool operator==(const Range&) const = default;
  };

  std::int32_t ready = 0;         // Partitions below this are a task's, and are never padded again.
  std::vector<Range> ranges;      // Of the partitions from there on, while they are being padded.
  std::int64_t producer_id = -1;  // All hosts share it, so the broker takes each record once.
  bool only_compacts = false;     // Its cleanup.policy must allow deletion for a moment.
  bool operator==(const Padding&) const = default;
};

[[nodiscard]] std::string encode(const Padding& padding);

// Throws for a value that is damaged, or of a newer weir.
[[nodiscard]] Padding decode_padding(std::string_view text);

struct StartFacts {
  std::int64_t log_start = 0;
  std::optional<CommittedOffset> committed;
  std::optional<std::int64_t> asked;  // The datastream's start position.
};

// The first source offset that a task will copy into the topic of this id.
[[nodiscard]] std::int64_t first_to_copy(const StartFacts& source, const std::string& topic_id);

}  // namespace weir::kafka
