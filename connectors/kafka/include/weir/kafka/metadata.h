#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "weir/properties.h"

// What Kafka says of its brokers and topics.
namespace weir::kafka {

struct TopicPartition {
  std::string topic;
  std::int32_t index = 0;

  auto operator<=>(const TopicPartition&) const = default;
  [[nodiscard]] std::string name() const { return topic + '-' + std::to_string(index); }
};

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
  bool operator==(const PartitionMetadata&) const = default;
};

struct TopicMetadata {
  std::string name;
  std::string id;  // Empty where the cluster has none.
  bool internal = false;
  std::vector<PartitionMetadata> partitions;  // By index.
  bool operator==(const TopicMetadata&) const = default;
};

struct Metadata {
  std::string cluster_id;
  std::vector<BrokerMetadata> brokers;  // The live ones, by id.
  std::vector<TopicMetadata> topics;    // By name. One that does not exist is left out.
};

struct ConfigValue {
  std::string value;
  bool set_on_topic = false;   // Rather than inherited from the broker.
  bool set_on_broker = false;  // On that one at run time, not by its file or a cluster default.
};
using TopicConfig = std::map<std::string, ConfigValue, std::less<>>;

// kEarliestLocal is the first offset on the leader's disk. Kafka before 3.5 gives no answer to it.
// kPendingUpload is the first that tiered storage lacks, and needs ListOffsets 11.
enum class OffsetKind { kEarliest, kLatest, kLastStable, kEarliestLocal, kPendingUpload };

struct NewTopic {
  std::string name;
  std::int32_t partitions = 1;
  std::optional<std::int32_t> replication_factor;  // By default the smaller of 3 and the brokers.
  Properties configs;
};

}  // namespace weir::kafka
