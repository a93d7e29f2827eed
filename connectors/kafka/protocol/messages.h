#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "connectors/kafka/protocol/codec.h"
#include "connectors/kafka/protocol/status.h"
#include "connectors/kafka/protocol/types.h"
#include "weir/units.h"

// Each request and the reader of its reply, after the schemas in Kafka's common/message/. To add
// one, declare its Api beside a function that writes it and one that reads the reply.
namespace weir::kafka::wire {

template <typename Value>
struct Result {
  Status status;
  Value value;
};

// Starting a connection.

struct VersionRange {
  std::int16_t oldest = 0;
  std::int16_t newest = 0;
};
using Versions = std::map<std::int16_t, VersionRange>;  // By Api::key.

[[nodiscard]] std::optional<std::int16_t> agree_version(const Api& api, const Versions& offered);

// What the offered versions tell of the cluster.
[[nodiscard]] bool uses_zookeeper(const Versions& offered);
[[nodiscard]] bool is_before_3_3(const Versions& offered);

[[nodiscard]] Request api_versions();
[[nodiscard]] Result<Versions> read_api_versions(Reader& in);

[[nodiscard]] Request sasl_handshake(std::string mechanism);
[[nodiscard]] Result<std::vector<std::string>> read_sasl_handshake(Reader& in);

struct SaslChallenge {
  std::string bytes;
  Millis session_lifetime{};  // Zero for no limit.
};
[[nodiscard]] Request sasl_authenticate(std::string bytes);
[[nodiscard]] Result<SaslChallenge> read_sasl_authenticate(Reader& in);

// The cluster.

struct MetadataReply {
  Metadata metadata;
  std::int32_t controller = -1;
  std::map<std::string, Status> failed_topics;

  // If they were asked for and told: a bit for each AclBinding::Operation that this client may do.
  std::optional<std::int32_t> cluster_operations;
  std::map<std::string, std::int32_t> topic_operations;
};
// No list means all topics. An old broker answers with all of them whatever the list, because
// asking it for one by name would create it.
[[nodiscard]] Request metadata(std::optional<std::vector<std::string>> topics);
[[nodiscard]] Request metadata_with_operations(std::vector<std::string> topics);
[[nodiscard]] MetadataReply read_metadata(Reader& in);

[[nodiscard]] Request describe_cluster();
[[nodiscard]] Result<std::vector<BrokerMetadata>> read_fenced_brokers(Reader& in);

using PartitionsByTopic = std::map<std::string, std::vector<std::int32_t>>;

// No list means all partitions.
[[nodiscard]] Request describe_log_dirs(std::optional<PartitionsByTopic> partitions = {});
[[nodiscard]] Result<std::vector<LogDirReport>> read_log_dirs(Reader& in);

[[nodiscard]] Request list_offsets(PartitionsByTopic partitions, OffsetKind kind);
[[nodiscard]] Request list_log_ends(PartitionsByTopic partitions);  // A follower answers it too.
[[nodiscard]] std::map<TopicPartition, std::int64_t> read_offsets(Reader& in);

[[nodiscard]] Request list_reassignments(Millis timeout);
[[nodiscard]] Result<std::map<TopicPartition, Reassignment>> read_reassignments(Reader& in);

// Moves, in move_messages.cpp.

using PartitionStatuses = std::map<TopicPartition, Status>;

[[nodiscard]] Request alter_reassignments(const ReplicaTargets& targets, Millis timeout);
[[nodiscard]] Result<PartitionStatuses> read_altered_reassignments(Reader& in);

[[nodiscard]] Request elect_preferred_leaders(PartitionsByTopic partitions, Millis timeout);
[[nodiscard]] Result<PartitionStatuses> read_elections(Reader& in);

[[nodiscard]] Request alter_log_dirs(const std::map<TopicPartition, std::string>& directories);
[[nodiscard]] PartitionStatuses read_altered_log_dirs(Reader& in);

// Settings, in config_messages.cpp. A broker's name is its id.

enum class ConfigOwner : std::int8_t { kTopic = 2, kBroker = 4 };

[[nodiscard]] Request describe_configs(ConfigOwner kind, std::vector<std::string> names,
                                       std::vector<std::string> keys);
[[nodiscard]] std::map<std::string, Result<TopicConfig>> read_configs(Reader& in);

[[nodiscard]] Request edit_configs(ConfigOwner kind, std::map<std::string, ConfigEdits> edits,
                                   bool dry_run = false);
[[nodiscard]] std::map<std::string, Status> read_config_edits(Reader& in);

// Topics.

// With no `replicas`, a list for each partition, Kafka places them.
using ReplicaLists = std::vector<std::vector<std::int32_t>>;
[[nodiscard]] Request create_topic(NewTopic topic, Millis timeout, ReplicaLists replicas = {});
[[nodiscard]] Request create_partitions(std::string topic, std::int32_t count, Millis timeout);
[[nodiscard]] Status read_topic_change(Reader& in);  // Of either.

// A dry run of create_topic(). The reply has all that the topic would be set to, if it tells that.
[[nodiscard]] Request try_topic(NewTopic topic, Millis timeout, ReplicaLists replicas = {});
[[nodiscard]] Result<Properties> read_tried_topic(Reader& in);

// Those before the offset. It goes to the partition's leader.
[[nodiscard]] Request delete_records(TopicPartition partition, std::int64_t offset, Millis timeout);
[[nodiscard]] Status read_deleted_records(Reader& in);

}  // namespace weir::kafka::wire
