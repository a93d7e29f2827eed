#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connectors/kafka/base/member_tag.h"
#include "connectors/kafka/base/task_parts.h"
#include "connectors/kafka/base/topic_selector.h"
#include "connectors/kafka/consumer/coordinator.h"
#include "connectors/kafka/net/network_client.h"
#include "connectors/kafka/protocol/group_requests.h"

namespace weir::kafka {

// Where partitions were left, and where they start if that is a time or the end.
struct Located {
  std::vector<TopicPartition> partitions;
  CommittedOffsets committed;
  CommittedOffsets stored;  // From the state topic, where the group has none of weir's.
  Offsets by_time;
};

struct Bounds {
  Offsets beginnings;
  Offsets ends;  // Last stable offsets.
  std::int64_t asked_ms = 0;
};

struct SourceUpdate {
  std::optional<std::vector<SourceTopic>> topics;  // When they have changed.
  std::string cluster_id;
  CommittedOffsets stored;  // With the first topics, all that the state topic has.
  std::optional<TopicSelector::Unmatched> unmatched;
  std::optional<Located> located;
  std::optional<Bounds> bounds;
  std::string problem;  // The present one.
};

// Follows a task's source topics, and finds out where its partitions start and end. It reports no
// topics while the group has members that are not this datastream's, so that the task does not
// join them. It never waits. One thread at a time.
//
// Each new snapshot of the metadata starts a pass: check the group's members, report the topics,
// read the committed offsets, and ask the leaders for the other starts.
class SourceWatch {
 public:
  // `wake` is called from any thread when take() should be.
  SourceWatch(const TaskParts& parts, TopicSelector selector,
              std::shared_ptr<Coordinator> coordinator, std::function<void()> wake);

  // Replaces any earlier request, and its answer.
  void locate(std::vector<TopicPartition> partitions);
  void request_bounds(const std::vector<TopicPartition>& partitions, bool with_beginnings);

  [[nodiscard]] SourceUpdate take(Instant now);

 private:
  struct Pass {
    std::vector<SourceTopic> topics;
    std::string problem;  // One that does not end the pass.
    Located located;
    std::uint64_t locate_number = 0;
  };
  using OnReply = void (SourceWatch::*)(const wire::Reply&);

  void guarded(const std::function<void()>& step);
  void ask_coordinator(wire::Request request, OnReply on_reply);
  void check(const wire::Status& status, const std::string& action, std::string_view operation);
  void begin_pass();
  void on_classic_members(const wire::Reply& reply);
  void on_consumer_members(const wire::Reply& reply);
  void refuse_foreign_members(const wire::Members& members);
  void report_topics(std::vector<SourceTopic> topics);
  void read_offsets();
  void on_offsets(const wire::Reply& reply);
  void find_starts();
  void finish_locate(const std::vector<TopicPartition>& unplaced, Offsets starts);
  void end_pass(const std::string& problem);
  [[nodiscard]] CommittedOffsets load_stored() const;
  [[nodiscard]] std::string metadata_problem(Instant now) const;

  const TaskParts& parts_;
  const TopicSelector selector_;
  const MemberTag tag_;
  const std::shared_ptr<Coordinator> coordinator_;
  NetworkClient client_;

  std::uint64_t version_ = 0;  // Of the metadata that the last pass began with.
  std::optional<Pass> pass_;
  std::optional<Instant> retry_at_;
  std::optional<Instant> failing_since_;
  std::optional<std::vector<SourceTopic>> topics_;
  std::vector<TopicPartition> to_locate_;
  std::uint64_t locate_number_ = 0;
  bool requesting_bounds_ = false;
  SourceUpdate update_;
};

}  // namespace weir::kafka
