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

  // `problems` are the task's own, and `notes` leave it healthy. `trouble` is the transport's.
  void survey(const Partitions& partitions, const PartitionSets& paused_by_hand,
              std::vector<std::string> problems, std::vector<std::string> notes,
              const std::string& trouble, Instant now);

  // Does nothing unless a survey or the handler's status is new.
  void publish(std::shared_ptr<const HandlerStatus> handler);

 private:
  void set_gauges(const Partitions& partitions, Instant now);
  [[nodiscard]] std::string partition_problem(const Partitions& partitions,
                                              const std::string& trouble, Instant now) const;
  [[nodiscard]] std::string loss_problem(const Partitions& partitions) const;
  [[nodiscard]] std::string stuck_problem(const Partitions& partitions, Instant now) const;

  TaskParts& parts_;
  TaskContext& task_;
  SourceStatus identity_;
  KafkaTaskStatus status_;  // Without the handler's health.
  bool fresh_ = false;
};

}  // namespace weir::kafka
