#pragma once

#include <memory>
#include <string>
#include <vector>

#include "connectors/kafka/base/controls.h"
#include "connectors/kafka/base/partition.h"
#include "weir/connector.h"
#include "weir/kafka/record_handler.h"

namespace weir::kafka {

struct PartitionStatus {
  TopicPartition name;
  OffsetTracker tracker;
  Position position;
  std::optional<std::int64_t> committed;
  std::optional<Millis> lag_time;
};

struct SourceStatus {
  std::string group_id;
  std::string task_prefix;
  std::int64_t started_ms = 0;
  bool tracked = false;
  bool has_first_partition = false;  // Of all that the source has, so only one task does.
  PartitionSets paused_by_hand;
  std::vector<PartitionStatus> partitions;
};

struct KafkaTaskStatus : TaskStatus {
  std::shared_ptr<const SourceStatus> source;  // Never null.
  std::shared_ptr<const HandlerStatus> handler;
};

// datastream_state, position, partitions and consumer_offsets.
[[nodiscard]] std::vector<DiagQuery> source_queries();

}  // namespace weir::kafka
