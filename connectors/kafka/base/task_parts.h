#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "connectors/kafka/base/loss.h"
#include "connectors/kafka/base/position_store.h"
#include "connectors/kafka/base/task_metrics.h"
#include "connectors/kafka/base/task_settings.h"
#include "connectors/kafka/net/cluster_client.h"
#include "framework/api/state_keys.h"
#include "weir/context.h"
#include "weir/kafka/record_handler.h"
#include "weir/lease.h"
#include "weir/log.h"

namespace weir::kafka {

// What the parts of one task share.
struct TaskParts {
  Context& context;
  const TaskSettings& settings;
  PositionStore& positions;
  Datastream stream;
  SourceSpec spec;
  Cluster cluster;
  std::shared_ptr<ClusterClient> client;
  TaskMetrics metrics;
  const Lease* lease = nullptr;  // A singleton's.
  bool assigned = false;         // False before the first assignment and during a rebalance.
  std::string source_cluster_id;
  std::set<std::string> source_topics;
  std::map<TopicPartition, Loss> gone_losses;  // Of partitions that the source no longer has.
  std::string last_event;  // The last repair of a partition, which needed nobody.

  void warn(std::string_view message) const {
    log::warning("datastream " + stream.name + ": " + std::string(message));
  }
};

}  // namespace weir::kafka
