#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "config/units.h"
#include "connectors/kafka/client/cluster.h"
#include "connectors/kafka/client/topic_partition.h"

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
  bool set_on_topic = false;  // Rather than inherited from the broker.
};
using TopicConfig = std::map<std::string, ConfigValue, std::less<>>;

enum class OffsetKind { kEarliest, kLatest, kLastStable };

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

  // Asks all leaders at once, and leaves out partitions without an answer in `patience`.
  [[nodiscard]] std::map<TopicPartition, std::int64_t> offsets(const Metadata& metadata,
                                                               OffsetKind kind, Millis patience);

  [[nodiscard]] std::map<TopicPartition, Reassignment> reassignments();

  // With no `keys`, all of them. A topic that is gone or that ACLs hide is left out.
  [[nodiscard]] std::map<std::string, TopicConfig> topic_configs(
      const std::vector<std::string>& topics, const std::vector<std::string>& keys = {});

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
