#pragma once

#include <memory>
#include <string>

#include "connectors/kafka/base/task_parts.h"
#include "connectors/kafka/base/task_status.h"

namespace weir::kafka {

// Turns a task's state into its status and its gauges. Health comes from progress.
class Reporter {
 public:
  Reporter(TaskParts& parts, TaskContext& task);

  // `problem` is the task's own, if it has one. `trouble` is the transport's.
  void survey(const Partitions& partitions, const PartitionSets& paused_by_hand,
              const std::string& problem, const std::string& trouble, Instant now);

  // Does nothing unless a survey or the handler's status is new.
  void publish(std::shared_ptr<const HandlerStatus> handler);

 private:
  void set_gauges(const Partitions& partitions, Instant now);
  [[nodiscard]] std::string partition_problem(const Partitions& partitions,
                                              const std::string& trouble, Instant now) const;
  [[nodiscard]] std::string stuck_problem(const Partitions& partitions, Instant now) const;

  TaskParts& parts_;
  TaskContext& task_;
  SourceStatus identity_;
  KafkaTaskStatus status_;  // Without the handler's health.
  bool fresh_ = false;
};

}  // namespace weir::kafka
