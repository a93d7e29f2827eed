#pragma once

#include <optional>
#include <string>

#include "connectors/kafka/base/partition.h"
#include "connectors/kafka/base/task_parts.h"

namespace weir::kafka {

// Commits what has changed, once in each interval and without blocking the task. The state topic
// gets a copy of each urgent commit, and of others now and then.
class Committer {
 public:
  Committer(TaskParts& parts, Group& group, Instant now);

  // A start or a reset is committed at once, so that a crash cannot move it.
  void hurry() { hurried_ = true; }

  void tick(Partitions& partitions, Instant now);

  // The last commit of these partitions. Blocks, by the deadline at most.
  void finish(Partitions& partitions, Instant deadline);

  // To the state topic alone.
  void save(CommittedOffsets offsets);

  [[nodiscard]] Instant next_due() const { return pending_.empty() ? due_at_ : expires_at_; }
  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  void begin(const Partitions& partitions, Instant now);
  void conclude(Partitions& partitions, const std::optional<std::string>& failure, Instant now);

  TaskParts& parts_;
  Group& group_;
  Instant due_at_;
  Instant save_at_;
  bool hurried_ = false;
  CommittedOffsets pending_;
  Instant expires_at_;
  std::string problem_;
};

}  // namespace weir::kafka
