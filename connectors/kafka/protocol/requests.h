#pragma once

#include <memory>
#include <string>
#include <vector>

#include "connectors/kafka/protocol/messages.h"
#include "connectors/kafka/records/log_reader.h"

// The requests that carry records, and the readers of their replies.
namespace weir::kafka::wire {

struct FetchLimits {
  Millis wait{};
  std::int32_t min_bytes = 1;
  std::int32_t max_bytes = 0;
  std::int32_t partition_bytes = 0;
  std::string rack;
  bool committed_only = true;
};

struct FetchPartition {
  TopicPartition partition;
  std::string topic_id;  // As Metadata has it. With one, no other topic of that name is read.
  std::int64_t offset = 0;
  std::int32_t leader_epoch = -1;
  std::int32_t last_epoch = -1;  // Of the record before `offset`, if that is known.
  bool operator==(const FetchPartition&) const = default;
};

// The log was truncated: it lacks the record that was read last (KIP-320).
struct Divergence {
  std::int32_t epoch = 0;  // The latest that it has, up to that record's.
  std::int64_t end_offset = 0;
};

struct FetchedPartition {
  TopicPartition partition;  // With the topic's id for a name, if FetchReply::by_id.
  Status status;
  std::int64_t high_watermark = -1;
  std::int64_t last_stable = -1;
  std::int64_t log_start = -1;
  std::vector<AbortedTransaction> aborted;
  std::int32_t preferred_replica = -1;
  std::optional<Divergence> divergence;
  std::string_view log;  // A view of the reply.
};

struct FetchReply {
  Millis throttle{};
  Status status;
  bool by_id = false;
  std::vector<FetchedPartition> partitions;
  std::int32_t session_id = 0;
};

// A fetch's place in a session (KIP-227). Epoch 0 asks for a new one and -1 for none, and both
// close the session `id`. With a later epoch, the fetch lists only what has changed.
struct SessionStep {
  std::int32_t id = 0;
  std::int32_t epoch = -1;
  bool by_name = false;  // The session has a topic without an id.
  std::vector<FetchPartition> forgotten;
};

// Before this version, a broker does not check the leader epoch of a fetch.
inline constexpr std::int16_t kFetchWithEpochs = 9;

// The broker fills the reply in the order of the partitions, up to `max_bytes`.
[[nodiscard]] Request fetch(std::vector<FetchPartition> partitions, FetchLimits limits,
                            SessionStep session = {});
[[nodiscard]] FetchReply read_fetch(Reader& in);

inline constexpr std::int64_t kLatestTime = -1;  // Gives the last stable offset.
inline constexpr std::int64_t kEarliestTime = -2;

struct FoundOffsets {
  Millis throttle{};
  std::map<TopicPartition, Result<std::int64_t>> offsets;  // -1 if no record is that recent.
};

[[nodiscard]] Request find_offsets(std::map<TopicPartition, std::int64_t> times,
                                   bool committed_only = true);
[[nodiscard]] FoundOffsets read_found_offsets(Reader& in);

struct PartitionProduceData {
  TopicPartition partition;
  std::string header;
  std::shared_ptr<const Buffer> records;
};

struct ProduceReply {
  Millis throttle{};
  std::map<TopicPartition, Result<std::int64_t>> outcomes;  // With the first record's offset.
};

// A reply has this much for each partition, or more.
inline constexpr std::size_t kProduceOutcomeBytes = 30;

// One batch for each partition, to be acknowledged by all in-sync replicas.
[[nodiscard]] Request produce(std::vector<PartitionProduceData> batches, Millis timeout,
                              std::string transactional_id = "");
[[nodiscard]] ProduceReply read_produce(Reader& in);

struct EpochQuery {
  TopicPartition partition;
  std::int32_t leader_epoch = -1;
  std::int32_t epoch = -1;
};

// Both are -1 if the broker cannot tell.
struct EpochEndOffset {
  std::int32_t epoch = -1;  // The latest that the log has, up to the one asked for.
  std::int64_t end = -1;
};

struct EpochEndOffsets {
  Millis throttle{};
  std::map<TopicPartition, Result<EpochEndOffset>> ends;
};

// Where each epoch ends; for the leader's own, where its log does.
[[nodiscard]] Request find_epoch_ends(std::vector<EpochQuery> queries);
[[nodiscard]] EpochEndOffsets read_epoch_ends(Reader& in);

[[nodiscard]] Request new_producer_id();
[[nodiscard]] Result<ProducerSequence> read_producer_id(Reader& in);

}  // namespace weir::kafka::wire
