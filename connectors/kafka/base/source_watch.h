#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "connectors/kafka/admin/admin.h"
#include "connectors/kafka/base/background.h"
#include "connectors/kafka/base/members.h"
#include "connectors/kafka/base/task_parts.h"
#include "connectors/kafka/base/topic_selector.h"
#include "connectors/kafka/rdkafka/group.h"

namespace weir::kafka {

using Offsets = std::map<TopicPartition, std::int64_t>;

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

struct SourceNews {
  std::optional<std::vector<SourceTopic>> topics;  // When they have changed.
  std::string cluster_id;
  CommittedOffsets stored;  // With the first topics, all that the state topic has.
  std::optional<TopicSelector::Unmatched> unmatched;
  std::optional<Located> located;
  std::optional<Bounds> bounds;
  std::string problem;  // The present one.
};

// Asks the source cluster all that a task would otherwise wait for. It reports no topics while the
// group has members that are not this datastream's, so that the task does not join them.
class SourceWatch {
 public:
  SourceWatch(const TaskParts& parts, TopicSelector selector, const Group& group,
              std::function<void()> wake);

  // Replaces any earlier request, and its answer.
  void locate(std::vector<TopicPartition> partitions);
  void ask_bounds(bool with_beginnings);

  [[nodiscard]] SourceNews take();

 private:
  [[nodiscard]] Millis run();
  void refresh_topics();
  [[nodiscard]] std::string strangers(bool joined);
  void report_topics(std::vector<SourceTopic> topics);
  [[nodiscard]] CommittedOffsets load_stored();
  void read_offsets(Located& located);
  [[nodiscard]] std::string answer_locate();  // Returns why some must wait, if they must.
  void answer_bounds();

  const Cluster cluster_;
  const TopicSelector selector_;
  const SourceSpec& spec_;
  const std::string stream_name_;
  const MemberTag tag_;
  PositionStore& positions_;
  const Group& group_;
  const Clock& clock_;
  const Millis interval_;
  const std::function<void()> wake_;

  // The background thread's own.
  Admin admin_;
  Metadata metadata_;
  std::optional<std::vector<SourceTopic>> topics_;
  Instant refresh_at_;

  std::mutex mutex_;
  SourceNews news_;
  std::optional<Instant> asking_since_;  // For the topics, until there is an answer.
  std::vector<TopicPartition> to_locate_;
  std::uint64_t locate_number_ = 0;
  std::optional<bool> bounds_wanted_;  // Whether with the beginnings.

  Background background_;
};

}  // namespace weir::kafka
