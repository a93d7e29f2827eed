#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "connectors/kafka/config/cluster.h"
#include "connectors/kafka/protocol/topic_partition.h"
#include "weir/units.h"

namespace weir::kafka {

struct BrokerMetadata {
  std::int32_t id = 0;
  std::string host;
  std::int32_t port = 0;
  std::optional<std::string> rack;
};

struct PartitionMetadata {
  std::int32_t index = 0;
  std::optional<std::int32_t> leader;
  std::vector<std::int32_t> replicas;
  std::vector<std::int32_t> isr;
  std::vector<std::int32_t> offline;
  std::int32_t leader_epoch = -1;
};

struct TopicMetadata {
  std::string name;
  std::string id;  // Empty where the cluster has none.
  bool internal = false;
  std::vector<PartitionMetadata> partitions;  // By index.
};

struct Metadata {
  std::string cluster_id;
  std::vector<BrokerMetadata> brokers;  // The live ones, by id.
  std::vector<TopicMetadata> topics;    // By name. One that does not exist is left out.
};

struct Log {
  TopicPartition partition;
  std::int64_t size_bytes = 0;
  bool future = false;  // A copy on its way between directories: it takes disk but is no replica.
};

struct LogDirReport {
  std::string path;
  std::string error;  // Set for a failed disk.
  std::optional<std::int64_t> total_bytes;
  std::optional<std::int64_t> usable_bytes;
  std::vector<Log> logs;
};

struct BrokerLogDirs {
  std::string error;  // Why the broker gave no answer; empty if it did.
  std::vector<LogDirReport> dirs;
};

struct Reassignment {
  std::vector<std::int32_t> replicas;
  std::vector<std::int32_t> adding;
  std::vector<std::int32_t> removing;
};

struct ConfigValue {
  std::string value;
  bool set_on_topic = false;   // Rather than inherited from the broker.
  bool set_on_broker = false;  // On that one at run time, not by its file or a cluster default.
};
using TopicConfig = std::map<std::string, ConfigValue, std::less<>>;

struct BrokerConfig {
  std::string error;  // Why the broker gave no answer; empty if it did.
  TopicConfig values;
};

struct ConfigEdit {
  enum class Op : std::int8_t { kSet, kDelete, kAppend, kSubtract };  // The last two are for lists.
  std::string key;
  Op op = Op::kSet;
  std::string value;
};
using ConfigEdits = std::vector<ConfigEdit>;

// Why one item of a change was not made, or may not have been.
struct ChangeFailure {
  enum class Kind {
    kNotNow,   // It took no effect, but asking again may work.
    kFinal,    // It took no effect, and asking again will not help.
    kUnknown,  // It may have taken effect, or may yet.
  };
  Kind kind = Kind::kUnknown;
  std::string reason;  // It names the missing ACL where that is the cause.
};
template <typename Item>
using ChangeFailures = std::map<Item, ChangeFailure>;

// No list cancels the partition's reassignment.
using ReplicaTargets = std::map<TopicPartition, std::optional<std::vector<std::int32_t>>>;

// kEarliestLocal is the first offset on the leader's disk. Kafka before 3.5 gives no answer to it.
enum class OffsetKind { kEarliest, kLatest, kLastStable, kEarliestLocal };

struct NewTopic {
  std::string name;
  std::int32_t partitions = 1;
  std::optional<std::int32_t> replication_factor;  // By default the smaller of 3 and the brokers.
  Properties configs;
};

struct GroupMember {
  std::string member_id;
  std::string client_id;
  std::string host;
};

// The broker offers no version of a request that weir speaks. It is thrown at once.
class UnsupportedRequest : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Kafka's admin requests, spoken directly because librdkafka lacks several. Connections are made
// on first use and kept. Each call ends within the timeout; it throws RetriableError that names the
// address, or std::runtime_error for a final refusal, naming the missing ACL where that is the
// cause. One thread at a time, except for cancel().
class Admin {
 public:
  explicit Admin(Cluster cluster, Millis timeout = Millis{10'000});
  ~Admin();

  // Makes the running call and all later ones throw RetriableError at once.
  void cancel();

  [[nodiscard]] Metadata metadata();  // All topics.
  [[nodiscard]] Metadata metadata(const std::vector<std::string>& topics);

  // Registered brokers that are down, with their racks; none before Kafka 4.0.
  [[nodiscard]] std::vector<BrokerMetadata> fenced_brokers();

  // Asks all these brokers at once. One that is silent for `patience` gets an `error`.
  [[nodiscard]] std::map<std::int32_t, BrokerLogDirs> log_dirs(
      const std::vector<BrokerMetadata>& brokers, Millis patience);

  // The same, with the logs of these partitions alone.
  [[nodiscard]] std::map<std::int32_t, BrokerLogDirs> log_dirs(
      const std::vector<BrokerMetadata>& brokers, const std::vector<TopicPartition>& partitions,
      Millis patience);

  // Asks all leaders at once, and leaves out partitions without an answer in `patience`.
  [[nodiscard]] std::map<TopicPartition, std::int64_t> offsets(const Metadata& metadata,
                                                               OffsetKind kind, Millis patience);

  [[nodiscard]] std::map<TopicPartition, Reassignment> reassignments();

  // With no `keys`, all of them. A topic that is gone or that ACLs hide is left out.
  [[nodiscard]] std::map<std::string, TopicConfig> topic_configs(
      const std::vector<std::string>& topics, const std::vector<std::string>& keys = {});

  // Asks all these brokers at once, as log_dirs() does.
  [[nodiscard]] std::map<std::int32_t, BrokerConfig> broker_configs(
      const std::vector<BrokerMetadata>& brokers, const std::vector<std::string>& keys,
      Millis patience);

  // Changes nothing, and throws for the first ACL that is missing to reassign partitions and to
  // throttle these topics. With no topics, it asks nothing about throttles.
  void check_may_reassign(const std::vector<std::string>& throttled_topics);

  // Changes of placement and throttles. Each is sent once, so that none arrives long after its
  // caller decided on it; if one throws, its outcome is unknown. They return the items that failed,
  // and finding one done already is no failure.
  [[nodiscard]] ChangeFailures<TopicPartition> reassign(const ReplicaTargets& targets);
  [[nodiscard]] ChangeFailures<TopicPartition> elect_preferred_leaders(
      const std::vector<TopicPartition>& partitions);
  // For a replica that has yet to arrive, the broker remembers the directory.
  [[nodiscard]] ChangeFailures<TopicPartition> move_logs(
      const BrokerMetadata& broker, const std::map<TopicPartition, std::string>& directories);
  [[nodiscard]] ChangeFailures<std::string> edit_topic_configs(
      const std::map<std::string, ConfigEdits>& edits);
  // Only a broker itself takes its settings, so one that is not among `brokers` is refused.
  [[nodiscard]] ChangeFailures<std::int32_t> edit_broker_configs(
      const std::vector<BrokerMetadata>& brokers, const std::map<std::int32_t, ConfigEdits>& edits,
      Millis patience);

  // Returns once the topic has leaders; false if it existed already.
  bool create_topic(const NewTopic& topic);
  void grow_topic(const std::string& topic, std::int32_t partitions);
  void set_topic_configs(const std::string& topic, const Properties& configs);

  [[nodiscard]] std::vector<GroupMember> group_members(const std::string& group);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weir::kafka
