#pragma once

#include "connectors/kafka/base/task_status.h"
#include "connectors/kafka/failover/copied_stream.h"
#include "connectors/kafka/failover/repeated_job.h"

namespace weir::kafka {

// Stores the ends that a task has seen of its source partitions, when they change. It asks the
// source nothing, and never blocks.
class EndRecorder {
 public:
  // Before the first ends it stores the datastream itself, for whoever finds no host that has it.
  EndRecorder(const CopiedStream& copied, const std::string& task_name, Millis interval);

  void observe(const SourceStatus& status, Instant now);

 private:
  struct State;

  const Millis interval_;
  const std::shared_ptr<State> state_;  // The job's own while that runs.
  RepeatedJob job_;
};

// What a task's key is to hold, given what it does and what the task sees now.
[[nodiscard]] SeenEnds merge_ends(SeenEnds stored, const SeenEnds& seen, std::int64_t now_ms);

}  // namespace weir::kafka
