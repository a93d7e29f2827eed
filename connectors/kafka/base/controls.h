#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "connectors/kafka/base/start_position.h"
#include "connectors/kafka/base/topic_selector.h"
#include "weir/connector.h"
#include "weir/kafka/metadata.h"

namespace weir::kafka {

using PartitionSets = std::map<std::string, std::set<std::int32_t>>;

// What people have asked of a stream's partitions. It is kept in the stream's metadata, so it
// lasts and reaches every host.
struct Controls {
  // Throws InputError that names the key.
  [[nodiscard]] static Controls read(const Properties& metadata);

  // Whether two versions of a stream differ in nothing that needs a new task.
  [[nodiscard]] static bool only_change(const Datastream& before, const Datastream& after);

  [[nodiscard]] bool is_paused(const TopicPartition& partition) const;
  [[nodiscard]] std::optional<ResetOrder> order(const TopicPartition& partition) const;

  PartitionSets paused;
  std::map<std::string, ResetOrder> resets;  // By "topic-partition".
  std::int64_t loss_accepted_ms = 0;
};

struct ActionSource {
  Cluster cluster;
  TopicSelector topics;
};

// pauseSourcePartitions, resumeSourcePartitions, resetOffsets and acceptLoss.
[[nodiscard]] std::vector<StreamAction> control_actions(
    const std::function<ActionSource(const Datastream&)>& source, const Clock& clock);

}  // namespace weir::kafka
