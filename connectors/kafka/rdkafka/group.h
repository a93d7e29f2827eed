#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connectors/kafka/protocol/topic_partition.h"
#include "connectors/kafka/rdkafka/client.h"
#include "weir/clock.h"

namespace weir::kafka {

struct CommittedOffset {
  std::int64_t offset = 0;  // The next to read.
  std::string metadata;
  bool operator==(const CommittedOffset&) const = default;
};
using CommittedOffsets = std::map<TopicPartition, CommittedOffset>;

struct GroupNews {
  enum class Kind { kAssigned, kRevoked, kLost, kFailure };

  Kind kind = Kind::kFailure;
  std::vector<TopicPartition> partitions;  // For kAssigned: all that this member now has.
  std::string cause;
};

// A consumer group's membership and offsets. It fetches no records, so a reader that waits for its
// destination still keeps its place. One thread at a time, except for the two queries.
class Group {
 public:
  // The start of every member's client id, by which weir knows its own.
  static constexpr std::string_view kClientPrefix = "weir";

  // `wake` is called from another thread when poll() or commit_outcome() has news.
  Group(const Cluster& cluster, std::string id, Millis metadata_interval,
        std::function<void()> wake);
  ~Group();

  void subscribe(const std::vector<std::string>& topics);

  // After kRevoked or kLost the group waits for release().
  [[nodiscard]] std::optional<GroupNews> poll();
  void release();
  void leave(Instant deadline);

  // Starts a commit and forgets any earlier one.
  void commit(const CommittedOffsets& offsets);

  // Nothing while it is under way; then why it failed, or an empty text.
  [[nodiscard]] std::optional<std::string> commit_outcome(Millis wait);

  // Blocks, and throws RetriableError.
  [[nodiscard]] CommittedOffsets committed(const std::vector<TopicPartition>& partitions) const;

  [[nodiscard]] Millis session_timeout() const;

 private:
  [[nodiscard]] std::string explain(rd_kafka_resp_err_t error,
                                    const rd_kafka_topic_partition_list_t* list = nullptr) const;
  [[nodiscard]] std::optional<GroupNews> describe(rd_kafka_event_t* event);

  std::string id_;
  std::function<void()> wake_;
  Client client_;
  QueueHandle queue_;
  QueueHandle commit_queue_;
  bool joined_ = false;
  bool release_due_ = false;
};

}  // namespace weir::kafka
