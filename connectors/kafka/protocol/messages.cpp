#include "connectors/kafka/protocol/messages.h"

#include <algorithm>
#include <limits>

#include "connectors/kafka/protocol/fields.h"

namespace weir::kafka::wire {
namespace {

constexpr std::int16_t kNever = std::numeric_limits<std::int16_t>::max();
constexpr std::int32_t kRemoteTimeoutMs = 5'000;  // For a look-up in tiered storage.

// Name, key, oldest, newest, flexible from. Every range overlaps those of Kafka 2.8 to 4.x.
constexpr Api kListOffsets{"ListOffsets", 2, 2, 3, 6, 7};
constexpr Api kListLocalOffsets{"ListOffsets", 2, 8, 8, 6};  // Kafka 3.5 on.
constexpr Api kListPendingOffsets{"ListOffsets", 2, 11, 11, 6};
constexpr Api kMetadata{"Metadata", 3, 2, 12, 9};
constexpr Api kMetadataWithOperations{"Metadata", 3, 8, 10, 9};
constexpr Api kSaslHandshake{"SaslHandshake", 17, 1, 1, kNever};
constexpr Api kApiVersions{"ApiVersions", 18, 1, 1, 3};
constexpr Api kCreateTopics{"CreateTopics", 19, 2, 6, 5};
constexpr Api kDeleteRecords{"DeleteRecords", 21, 0, 2, 2};
constexpr Api kDescribeLogDirs{"DescribeLogDirs", 35, 1, 5, 2};
constexpr Api kSaslAuthenticate{"SaslAuthenticate", 36, 0, 2, 2};
constexpr Api kCreatePartitions{"CreatePartitions", 37, 0, 3, 2};
constexpr Api kListReassignments{"ListPartitionReassignments", 46, 0, 0, 0};
constexpr Api kDescribeCluster{"DescribeCluster", 60, 2, 2, 0};

std::optional<std::int64_t> known(std::int64_t value) {
  return value < 0 ? std::nullopt : std::optional(value);
}

BrokerMetadata read_broker(Reader& in) {
  return {.id = in.int32(), .host = in.string(), .port = in.int32(), .rack = in.nullable_string()};
}

PartitionMetadata read_partition(Reader& in) {
  read_code(in);  // It only repeats that there is no leader.
  PartitionMetadata partition{.index = in.int32()};
  if (const std::int32_t leader = in.int32(); leader >= 0) partition.leader = leader;
  if (in.version() >= 7) partition.leader_epoch = in.int32();
  partition.replicas = in.int32s();
  partition.isr = in.int32s();
  if (in.version() >= 5) partition.offline = in.int32s();
  return partition;
}

std::optional<std::int32_t> read_operations(Reader& in) {
  const std::int32_t bits = in.int32();
  return bits < 0 ? std::nullopt : std::optional(bits);
}

TopicMetadata read_topic(Reader& in, std::map<std::string, std::int32_t>& operations) {
  TopicMetadata topic{.name = in.string()};
  if (in.version() >= 10) topic.id = read_topic_id(in);
  topic.internal = in.boolean();
  in.structs([&] { topic.partitions.push_back(read_partition(in)); });
  if (const auto bits = in.version() >= 8 ? read_operations(in) : std::nullopt) {
    operations[topic.name] = *bits;
  }
  std::ranges::sort(topic.partitions, {}, &PartitionMetadata::index);
  return topic;
}

// Negative timestamps stand for places in the log.
std::int64_t timestamp_for(OffsetKind kind) {
  if (kind == OffsetKind::kPendingUpload) return -6;
  if (kind == OffsetKind::kEarliestLocal) return -4;
  return kind == OffsetKind::kEarliest ? -2 : -1;
}

LogDirReport read_log_dir(Reader& in) {
  const Status status = read_code(in);
  LogDirReport dir{.path = in.string(), .error = status.ok() ? "" : status.text()};
  in.structs([&] {
    const std::string topic = in.string();
    in.structs([&] {
      Log log{.partition = {topic, in.int32()}, .size_bytes = in.int64()};
      in.int64();  // The offset lag.
      log.future = in.boolean();
      dir.logs.push_back(std::move(log));
    });
  });
  if (in.version() >= 4) {
    dir.total_bytes = known(in.int64());
    dir.usable_bytes = known(in.int64());
  }
  if (in.version() >= 5) dir.cordoned = in.boolean();
  return dir;
}

Request list_offsets_as(std::int32_t replica, PartitionsByTopic partitions, OffsetKind kind) {
  const Api& api = kind == OffsetKind::kPendingUpload   ? kListPendingOffsets
                   : kind == OffsetKind::kEarliestLocal ? kListLocalOffsets
                                                        : kListOffsets;
  return {api, [replica, partitions = std::move(partitions), kind](Writer& out) {
            out.int32(replica);
            out.boolean(kind == OffsetKind::kLastStable);
            out.structs(partitions, [&](const auto& topic) {
              out.string(topic.first);
              out.structs(topic.second, [&](std::int32_t index) {
                out.int32(index);
                if (out.version() >= 4) out.int32(-1);  // Of any leader epoch.
                out.int64(timestamp_for(kind));
              });
            });
            if (out.version() >= 10) out.int32(kRemoteTimeoutMs);
          }};
}

Request metadata_request(const Api& api, std::optional<std::vector<std::string>> topics,
                         bool operations) {
  return {api, [topics = std::move(topics), operations](Writer& out) {
            if (topics && out.version() >= 4) {
              out.structs(*topics, [&](const std::string& topic) {
                if (out.version() >= 10) out.null_uuid();
                out.string(topic);
              });
            } else {
              out.null_array();
            }
            if (out.version() >= 4) out.boolean(false);  // Never create a topic.
            // Authorized operations, of the cluster and of topics.
            if (out.version() >= 8 && out.version() <= 10) out.boolean(operations);
            if (out.version() >= 8) out.boolean(operations);
          }};
}

Request topic_request(NewTopic topic, Millis timeout, ReplicaLists replicas, bool dry_run) {
  if (!replicas.empty()) {  // Kafka refuses counts beside lists.
    topic.partitions = -1;
    topic.replication_factor.reset();
  }
  return {kCreateTopics, [topic = std::move(topic), timeout, replicas = std::move(replicas),
                          dry_run](Writer& out) {
            out.single([&] {
              out.string(topic.name);
              out.int32(topic.partitions);
              out.int16(static_cast<std::int16_t>(
                  std::min<std::int32_t>(topic.replication_factor.value_or(-1), kNever)));
              std::int32_t index = 0;
              out.structs(replicas, [&](const std::vector<std::int32_t>& brokers) {
                out.int32(index++);
                write_int32s(out, brokers);
              });
              out.structs(topic.configs, [&](const auto& entry) {
                out.string(entry.first);
                out.string(entry.second);
              });
            });
            write_timeout(out, timeout);
            out.boolean(dry_run);
          }};
}

}  // namespace

std::optional<std::int16_t> agree_version(const Api& api, const Versions& offered) {
  const auto found = offered.find(api.key);
  if (found == offered.end()) return std::nullopt;
  if (found->second.oldest > api.newest && found->second.oldest <= api.last_resort) {
    return found->second.oldest;
  }
  const std::int16_t version = std::min(api.newest, found->second.newest);
  if (version < std::max(api.oldest, found->second.oldest)) return std::nullopt;
  return version;
}

bool uses_zookeeper(const Versions& offered) {
  constexpr std::int16_t kLeaderAndIsr = 4;  // Only a ZooKeeper controller sends it.
  return offered.contains(kLeaderAndIsr);
}

bool is_before_3_3(const Versions& offered) {
  const auto found = offered.find(kDescribeLogDirs.key);
  return found != offered.end() && found->second.newest < 4;
}

Request api_versions() {
  return {kApiVersions, [](Writer&) {}};
}

Result<Versions> read_api_versions(Reader& in) {
  Result<Versions> result{read_code(in)};
  if (!result.status.ok()) return result;
  in.structs([&] {
    const std::int16_t key = in.int16();
    result.value[key] = {.oldest = in.int16(), .newest = in.int16()};
  });
  return result;
}

Request sasl_handshake(std::string mechanism) {
  return {kSaslHandshake,
          [mechanism = std::move(mechanism)](Writer& out) { out.string(mechanism); }};
}

Result<std::vector<std::string>> read_sasl_handshake(Reader& in) {
  Result<std::vector<std::string>> result{read_code(in)};
  for (auto left = in.array_size(); left > 0; --left) result.value.push_back(in.string());
  return result;
}

Request sasl_authenticate(std::string bytes) {
  return {kSaslAuthenticate, [bytes = std::move(bytes)](Writer& out) { out.bytes(bytes); }};
}

Result<SaslChallenge> read_sasl_authenticate(Reader& in) {
  Result<SaslChallenge> result{read_status(in), {.bytes = std::string(in.bytes())}};
  if (in.version() >= 1) result.value.session_lifetime = Millis{in.int64()};
  return result;
}

Request metadata(std::optional<std::vector<std::string>> topics) {
  return metadata_request(kMetadata, std::move(topics), /*operations=*/false);
}

Request metadata_with_operations(std::vector<std::string> topics) {
  return metadata_request(kMetadataWithOperations, std::move(topics), /*operations=*/true);
}

MetadataReply read_metadata(Reader& in) {
  MetadataReply reply;
  Metadata& found = reply.metadata;
  if (in.version() >= 3) skip_throttle_time(in);
  in.structs([&] { found.brokers.push_back(read_broker(in)); });
  found.cluster_id = in.string();
  reply.controller = in.int32();
  in.structs([&] {
    Status status = read_code(in);
    TopicMetadata topic = read_topic(in, reply.topic_operations);
    if (status.ok()) {
      found.topics.push_back(std::move(topic));
    } else {
      reply.failed_topics[topic.name] = std::move(status);
    }
  });
  if (in.version() >= 8 && in.version() <= 10) reply.cluster_operations = read_operations(in);
  std::ranges::sort(found.brokers, {}, &BrokerMetadata::id);
  std::ranges::sort(found.topics, {}, &TopicMetadata::name);
  return reply;
}

Request describe_cluster() {
  return {kDescribeCluster, [](Writer& out) {
            out.boolean(false);  // No authorized operations.
            out.int8(1);         // Brokers, not controllers.
            out.boolean(true);   // The fenced ones too.
          }};
}

Result<std::vector<BrokerMetadata>> read_fenced_brokers(Reader& in) {
  skip_throttle_time(in);
  Result<std::vector<BrokerMetadata>> result{read_status(in)};
  in.int8();    // The endpoint type.
  in.string();  // The cluster's id.
  in.int32();   // The controller.
  in.structs([&] {
    BrokerMetadata broker = read_broker(in);
    if (in.boolean()) result.value.push_back(std::move(broker));
  });
  std::ranges::sort(result.value, {}, &BrokerMetadata::id);
  return result;
}

Request describe_log_dirs(std::optional<PartitionsByTopic> partitions) {
  return {kDescribeLogDirs, [partitions = std::move(partitions)](Writer& out) {
            partitions ? write_partitions(out, *partitions) : out.null_array();
          }};
}

Result<std::vector<LogDirReport>> read_log_dirs(Reader& in) {
  skip_throttle_time(in);
  Result<std::vector<LogDirReport>> result;
  if (in.version() >= 3) result.status = read_code(in);
  in.structs([&] { result.value.push_back(read_log_dir(in)); });
  // Before it had a code for it, Kafka refused by listing no directory.
  if (in.version() < 3 && result.value.empty()) result.status.code = Code::kClusterDenied;
  std::ranges::sort(result.value, {}, &LogDirReport::path);
  return result;
}

Request list_offsets(PartitionsByTopic partitions, OffsetKind kind) {
  constexpr std::int32_t kClient = -1;
  return list_offsets_as(kClient, std::move(partitions), kind);
}

Request list_log_ends(PartitionsByTopic partitions) {
  constexpr std::int32_t kDebuggingReplica = -2;  // It gets the log's end, not the high watermark.
  return list_offsets_as(kDebuggingReplica, std::move(partitions), OffsetKind::kLatest);
}

std::map<TopicPartition, std::int64_t> read_offsets(Reader& in) {
  skip_throttle_time(in);
  std::map<TopicPartition, std::int64_t> offsets;
  in.structs([&] {
    const std::string topic = in.string();
    in.structs([&] {
      const std::int32_t index = in.int32();
      const Status status = read_code(in);
      in.int64();  // The timestamp.
      const std::int64_t offset = in.int64();
      if (in.version() >= 4) in.int32();  // The leader epoch.
      if (status.ok() && offset >= 0) offsets[{topic, index}] = offset;
    });
  });
  return offsets;
}

Request list_reassignments(Millis timeout) {
  return {kListReassignments, [timeout](Writer& out) {
            write_timeout(out, timeout);
            out.null_array();
          }};
}

Result<std::map<TopicPartition, Reassignment>> read_reassignments(Reader& in) {
  skip_throttle_time(in);
  Result<std::map<TopicPartition, Reassignment>> result{read_status(in)};
  in.structs([&] {
    const std::string topic = in.string();
    in.structs([&] {
      const std::int32_t index = in.int32();
      result.value[{topic, index}] = {
          .replicas = in.int32s(), .adding = in.int32s(), .removing = in.int32s()};
    });
  });
  return result;
}

Request create_topic(NewTopic topic, Millis timeout, ReplicaLists replicas) {
  return topic_request(std::move(topic), timeout, std::move(replicas), /*dry_run=*/false);
}

Request try_topic(NewTopic topic, Millis timeout, ReplicaLists replicas) {
  return topic_request(std::move(topic), timeout, std::move(replicas), /*dry_run=*/true);
}

Result<Properties> read_tried_topic(Reader& in) {
  Result<Properties> result{read_topic_change(in)};
  if (in.version() < 5) return result;
  in.int32();  // The partitions and replicas.
  in.int16();
  in.structs([&] {
    std::string key = in.string();
    if (auto value = in.nullable_string()) result.value[std::move(key)] = std::move(*value);
    in.take(3);  // Read-only, its source, and sensitive.
  });
  return result;
}

Request create_partitions(std::string topic, std::int32_t count, Millis timeout) {
  return {kCreatePartitions, [topic = std::move(topic), count, timeout](Writer& out) {
            out.single([&] {
              out.string(topic);
              out.int32(count);
              out.null_array();  // Kafka places the replicas.
            });
            write_timeout(out, timeout);
            out.boolean(false);  // Not a dry run.
          }};
}

Request delete_records(TopicPartition partition, std::int64_t offset, Millis timeout) {
  return {kDeleteRecords, [partition = std::move(partition), offset, timeout](Writer& out) {
            out.single([&] {
              out.string(partition.topic);
              out.single([&] {
                out.int32(partition.index);
                out.int64(offset);
              });
            });
            write_timeout(out, timeout);
          }};
}

Status read_deleted_records(Reader& in) {
  skip_throttle_time(in);
  enter_only_result(in);
  in.string();  // The topic.
  enter_only_result(in);
  in.int32();  // The partition, and its low watermark.
  in.int64();
  return read_code(in);
}

Status read_topic_change(Reader& in) {
  skip_throttle_time(in);
  enter_only_result(in);
  in.string();  // The topic.
  return read_status(in);
}

}  // namespace weir::kafka::wire
