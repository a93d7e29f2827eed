#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "connectors/kafka/base/assignment.h"
#include "connectors/kafka/base/dead_members.h"
#include "connectors/kafka/base/reporter.h"
#include "weir/task.h"

namespace weir::kafka {

// The one loop that reads Kafka. It never waits: whatever it waits for asks the host for a step. So
// it needs a thread of its own only if its handler or transport does.
class KafkaTask final : public Task {
 public:
  using MakeHandler = std::function<std::unique_ptr<RecordHandler>(std::function<void()> wake)>;

  KafkaTask(TaskParts parts, TaskContext& task, const TopicSelector& selector,
            const MakeHandler& make_handler);

  void step(Instant now) override;
  [[nodiscard]] Instant next_step() const override;
  void wake() override {}
  [[nodiscard]] bool update(const Datastream& stream) override;
  void stop(Instant deadline) override;
  [[nodiscard]] bool stopped() const override { return phase_ == Phase::kStopped; }

 private:
  // A rebalance goes through the first four and round again, and a stop through all.
  enum class Phase { kReading, kDraining, kConfirming, kCommitting, kLeaving, kStopped };

  void read(Instant now);
  void poll(Instant now);
  void poll_group(Instant now);
  void fail_poll(const std::string& cause, Instant now);
  void assign(const std::vector<TopicPartition>& partitions, Instant now);
  void revoke_partitions(Instant now, Instant deadline, bool commit);
  void continue_revoking(Instant now);
  void finish_revoking(Instant now);
  [[nodiscard]] bool any_in_flight();
  void take_source_update(Instant now);
  void follow_topics(const std::vector<SourceTopic>& topics, Instant now);
  void request_stale_ends(Instant now);
  [[nodiscard]] Instant next_review() const;
  void review(Instant now);
  void log_new(std::initializer_list<const std::vector<std::string>*> lists);
  [[nodiscard]] std::vector<std::string> problems(Instant now) const;

  TaskParts parts_;
  TaskContext& task_;
  const Clock& clock_;
  std::atomic<bool> review_due_ = true;
  const std::function<void()> request_step_ = [this] { task_.request_step(); };
  const std::function<void()> request_review_ = [this] {
    review_due_ = true;
    task_.request_step();
  };
  Inbox inbox_{request_step_};

  std::unique_ptr<RecordHandler> handler_;
  const std::shared_ptr<Coordinator> coordinator_;
  GroupMember member_;
  DeadMembers dead_members_{parts_.context, coordinator_, request_step_};
  Delivery delivery_;
  Committer committer_;
  Assignment assignment_;
  Reporter reporter_;
  SourceWatch watch_;

  Phase phase_ = Phase::kReading;
  Instant phase_ends_at_;
  std::optional<Instant> commit_by_;  // None if the partitions are lost.
  std::optional<Instant> stop_by_;
  bool positions_saved_ = false;

  const Millis session_timeout_;
  bool subscribed_ = false;
  std::string source_problem_;
  std::string poll_problem_;
  TopicSelector::Unmatched unmatched_;
  std::set<std::string> logged_;
  std::int64_t failed_polls_ = 0;
  bool more_waiting_ = true;
  bool changed_ = false;  // Since the last review.
  bool caught_up_ = false;
  Instant unassigned_since_;
  Instant last_record_at_;
  Instant last_poll_began_;
  Instant last_poll_ended_;
  Instant stepped_at_;  // When the last step ended, and the wait for records began.
  Instant reviewed_at_;
  Instant asked_ends_at_;
  Instant retry_at_;
};

}  // namespace weir::kafka
