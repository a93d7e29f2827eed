#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "connectors/kafka/base/assignment.h"
#include "connectors/kafka/base/reporter.h"
#include "weir/task.h"

namespace weir::kafka {

// The one loop that reads Kafka. Everything that it waits for rings one bell, and it blocks only to
// hand partitions back.
class KafkaTask final : public Task {
 public:
  using MakeHandler = std::function<std::unique_ptr<RecordHandler>(std::function<void()> wake)>;

  KafkaTask(TaskParts parts, TaskContext& task, const TopicSelector& selector,
            const MakeHandler& make_handler);

  void step(Instant now) override;
  void wake() override { bell_.ring(); }
  [[nodiscard]] bool update(const Datastream& stream) override;
  void stop(Instant deadline) override;

 private:
  [[nodiscard]] Instant::duration patience(Instant now) const;
  void poll(Instant began, Instant now);
  void serve_group(Instant now);
  void fail_poll(const std::string& cause, Instant now);
  void assign(const std::vector<TopicPartition>& partitions, Instant now);
  void hand_back(Instant deadline, bool commit);
  void take_source_news(Instant now);
  void follow_topics(const std::vector<SourceTopic>& topics, Instant now);
  void ask_for_stale_ends(Instant now);
  void review(Instant now);
  void log_new(std::initializer_list<const std::vector<std::string>*> lists);
  [[nodiscard]] std::vector<std::string> problems(Instant now) const;

  TaskParts parts_;
  const Clock& clock_;
  Bell bell_;
  std::atomic<bool> review_due_ = true;
  const std::function<void()> ring_ = [this] { bell_.ring(); };
  const std::function<void()> ring_for_review_ = [this] {
    review_due_ = true;
    bell_.ring();
  };

  std::unique_ptr<RecordHandler> handler_;
  Group group_;
  Delivery delivery_;
  Committer committer_;
  Assignment assignment_;
  Reporter reporter_;
  SourceWatch watch_;

  const Millis session_timeout_;
  std::vector<std::string> subscription_;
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
  Instant reviewed_at_;
  Instant asked_ends_at_;
  Instant retry_at_;
};

}  // namespace weir::kafka
