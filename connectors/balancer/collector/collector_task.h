#pragma once

#include <memory>
#include <string>

#include "connectors/kafka/config/cluster.h"
#include "weir/context.h"
#include "weir/serde.h"
#include "weir/task.h"

namespace weir::balancer {

// Where a collector's datastream reads and writes.
struct CollectorEnds {
  kafka::Cluster source;
  std::string topic_pattern;
  kafka::Cluster destination;
  std::string topic;
  const SampleSerde* serde = nullptr;
};

// Writes a round at once, and then one in each interval. `defaults` are the connector's.
[[nodiscard]] std::unique_ptr<Task> make_collector_task(Context& context, TaskContext& task,
                                                        const Datastream& stream,
                                                        CollectorEnds ends, Properties defaults);

}  // namespace weir::balancer
