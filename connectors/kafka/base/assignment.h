#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "connectors/kafka/base/committer.h"
#include "connectors/kafka/base/controls.h"
#include "connectors/kafka/base/delivery.h"
#include "connectors/kafka/base/source_watch.h"
#include "connectors/kafka/consumer/fetcher.h"

namespace weir::kafka {

// The partitions that a task has. It decides where each is read from, and keeps the fetcher in step
// with their trackers.
class Assignment {
 public:
  Assignment(TaskParts& parts, Delivery& delivery, Committer& committer,
             std::function<void()> wake);

  [[nodiscard]] Partitions& partitions() { return partitions_; }
  [[nodiscard]] const Controls& controls() const { return controls_; }
  [[nodiscard]] std::vector<TopicPartition> unlocated() const;
  [[nodiscard]] bool caught_up() const;
  [[nodiscard]] std::string fetch_problem(Instant now) const { return fetcher_.problem(now); }
  [[nodiscard]] const std::vector<std::string>& destination_problems() const {
    return destination_problems_;
  }

  [[nodiscard]] const std::vector<std::string>& topic_notes() const { return topic_notes_; }

  void recall_losses(const CommittedOffsets& stored);  // Of topics that are gone.
  void set_topics(const std::vector<SourceTopic>& topics, Instant now);
  void set_partitions(const std::vector<TopicPartition>& names, Instant now);
  void set_controls(Controls controls, Instant now);
  void locate(const Located& located, Instant now);
  void learn(const Bounds& bounds);

  // Takes in one run or event. Returns how many records it had, or nothing if none waited.
  std::optional<std::size_t> fetch(Instant now);
  void collect(Instant now);

  // Ends pauses that are over, and asks the handler which partitions its destination can take.
  void review(RecordHandler& handler, Instant now);

 private:
  using Entry = Partitions::value_type;

  void halt(Entry& entry);
  void follow_tracker(Entry& entry);
  void restart(Entry& entry, std::optional<std::int64_t> offset, Instant now);
  void start(Entry& entry, const Located& located, Instant now);
  void begin_at(Entry& entry, const Start& start, Instant now);
  void carry_out(Entry& entry, const ResetOrder& order, Instant now);
  std::size_t take_records(Entry& entry, const Fetched& fetched, Instant now);
  void take_event(Entry& entry, const Fetched& fetched, Instant now);
  void note_idle_end(Entry& entry);
  void share_read_rate(Instant now);
  [[nodiscard]] Readiness ask(RecordHandler& handler, const std::string& topic) const;

  // In assignment_destination.cpp.
  void check_destination(Entry& entry, const Readiness& readiness, Instant now);
  void note_loops(CommitMetadata& metadata, const Readiness& readiness);
  void fix_start(Entry& entry, const Readiness& readiness, bool waiting, Instant now);
  [[nodiscard]] bool follow_cluster(Entry& entry, const Readiness& readiness);
  void follow_topic(Entry& entry, const std::string& topic_id, Instant now);
  void check_returned(Entry& entry, const Readiness& readiness);

  // In assignment_exact.cpp.
  void note_move(Partition& partition);
  [[nodiscard]] static bool must_drain(Partition& partition);
  void open_exact(Entry& entry);
  void take_progress(Entry& entry, const CopyProgress& progress, Instant now);
  void take_start(Entry& entry, const CopyProgress& progress, Instant now);
  void take_ending(Entry& entry, const CopyProgress& progress, Instant now);
  void retry_exact(Entry& entry, Instant now);
  void report_exact(Instant now);

  // In assignment_losses.cpp.
  void note_event(const Entry& entry, const std::string& text);
  void record_loss(Entry& entry, Loss loss);
  bool lose_position(Entry& entry, const std::string& cause);
  void arrive(Entry& entry, std::int64_t offset, Instant now);
  void follow_truncation(Entry& entry, const Fetched& fetched, Instant now);
  void judge_gap(Entry& entry, std::int64_t offset);
  static void note_currency(Partition& partition);
  void read_again(Entry& entry, std::optional<std::int64_t> offset, Instant now);
  void repair(Entry& entry, const Truncation& truncation, Instant now);
  void note_deleted(Entry& entry, Instant now);

  TaskParts& parts_;
  Delivery& delivery_;
  Committer& committer_;
  Fetcher fetcher_;
  const std::optional<std::int64_t> read_rate_ = max_read_rate(parts_.stream);
  Controls controls_;
  std::map<std::string, SourceTopic> topics_;
  std::optional<std::map<std::string, SourceTopic>> first_topics_;
  Properties earlier_ids_;
  Partitions partitions_;
  Partitions revoked_;  // In the last rebalance.
  Instant revoked_at_;
  std::vector<std::string> destination_problems_;
  std::vector<std::string> topic_notes_;
};

}  // namespace weir::kafka
