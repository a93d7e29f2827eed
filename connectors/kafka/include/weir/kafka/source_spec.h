#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "weir/properties.h"
#include "weir/units.h"

namespace weir::kafka {

enum class SourceMode {
  kSubscribed,  // Tasks share the partitions through a consumer group.
  kAssigned,    // One task reads every partition.
};

// Kafka's auto.offset.reset.
enum class OffsetReset { kEarliest, kLatest, kNone };

// How a connector reads the source of one datastream.
struct SourceSpec {
  SourceMode mode = SourceMode::kSubscribed;
  std::string group_id;

  // Only in a group that a person has named does weir take over another client's offsets.
  bool group_is_named = true;

  std::optional<Millis> read_back;  // Start this long ago, whatever was committed.

  bool topic_is_pattern = false;       // RE2, over the whole name.
  std::set<std::string> only_by_name;  // Topics that the pattern selects only by spelling them out.

  // Where a partition starts that has no committed offset: by its index, else at its end if so
  // asked and it is older than the task, else at its beginning.
  std::map<std::int32_t, std::int64_t> start_offsets;
  bool start_at_end = false;

  // What follows when the position is lost. kNone holds the partition until its offset is reset.
  OffsetReset reset = OffsetReset::kEarliest;

  // The ids that topics had earlier. Kafka drops a deleted topic's offsets, so only these can tell
  // a topic that was made anew from one that was never read.
  Properties topic_ids;

  // Each topic's partition count when the datastream was made, if known. Later partitions are read
  // from offset 0, and what they have lost by then is reported.
  std::optional<std::map<std::string, std::int32_t>> partition_counts;

  std::string_view task_class = "KafkaConnectorTask";  // In the dotted names of metrics.
};

}  // namespace weir::kafka
