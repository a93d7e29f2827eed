#pragma once

#include <optional>
#include <string>

#include "connectors/kafka/base/partition.h"
#include "connectors/kafka/base/task_parts.h"
#include "connectors/kafka/consumer/group_member.h"
#include "connectors/kafka/net/inbox.h"

namespace weir::kafka {

// Commits what has changed, once in each interval and without blocking the task. The state topic
// gets a copy soon after an urgent commit, and otherwise now and then.
class Committer {
 public:
  // `wake` is called from any thread when tick() has a reply to take.
  Committer(TaskParts& parts, const GroupMember& member, std::shared_ptr<Coordinator> coordinator,
            std::function<void()> wake);

  // A start or a reset is committed at once, so that a crash cannot move it.
  void commit_soon() { urgent_ = true; }

  // Commits the partition even if it has not changed, and then clears its `commit_wanted`.
  void commit_again(Partition& partition) {
    partition.commit_wanted = number_ + 1;
    urgent_ = true;
  }

  void tick(Partitions& partitions, Instant now);

  // Begins the last commit of these partitions, which is given up at the deadline.
  void finish(const Partitions& partitions, Instant now, Instant deadline);
  [[nodiscard]] bool finishing() const { return finish_by_.has_value(); }

  // Forgets the commit that is under way, since its partitions are gone.
  void abandon();

  // To the state topic alone.
  void save(CommittedOffsets offsets);

  [[nodiscard]] Instant next_due() const;
  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  void begin(const Partitions& partitions, Instant now);
  void send();
  void on_reply(std::uint64_t commit, const wire::Reply& reply);
  void conclude(Partitions& partitions, const std::string& failure, Instant now);

  TaskParts& parts_;
  const GroupMember& member_;
  const std::shared_ptr<Coordinator> coordinator_;
  Instant due_at_;
  Instant save_at_;
  Instant saved_at_;
  bool urgent_ = false;
  bool in_doubt_ = false;  // A failed commit may have been taken, so the next leaves nothing out.
  std::optional<Instant> finish_by_;
  std::string problem_;

  // The commit that is under way.
  std::uint64_t number_ = 0;
  CommittedOffsets pending_;
  Instant expires_at_;
  Instant send_at_;
  std::optional<std::string> outcome_;  // Why it failed, or an empty text.

  // One request at a time, since a second would take another connection and might arrive first.
  bool in_flight_ = false;
  Inbox inbox_;
};

}  // namespace weir::kafka
