#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "connectors/balancer/metrics/fingerprint.h"
#include "connectors/balancer/model/snapshot.h"
#include "weir/serde.h"

// The series that weir knows, and what a sample of each says about a cluster.
namespace weir::balancer {

enum class Series : std::uint8_t {
  kReplicaSize,
  kPartitionInfo,
  kFirstRate,  // One for each row of `kResources`.
  kPartitionSize = kFirstRate + kResources.size(),
  kCopyBytes,
  kMinIsr,
  kUncleanElection,
  kPlacementConstraints,
  kObservers,
  kTopicRequests,
  kBrokerUp,
  kDiskCapacity,
  kDiskFree,
  kLogDirUp,
  kLogDirSharedBy,
  kLogDirCordoned,
  kFirstRateCapacity,  // Likewise.
  kHiddenReplicas = kFirstRateCapacity + kResources.size(),
  kHiddenBytes,
  kCpuUsed,
  kCpuCapacity,
  kRoundSeries,
  kUnknown,
};
inline constexpr std::size_t kKnownSeries = static_cast<std::size_t>(Series::kUnknown);

// What a series is about, and so which of the labels broker, topic and partition it needs.
enum class Subject : std::uint8_t { kCluster, kBroker, kTopic, kPartition, kReplica };

[[nodiscard]] Series series_named(std::string_view name);
[[nodiscard]] std::string_view name_of(Series series);
[[nodiscard]] Subject subject_of(Series series);
[[nodiscard]] constexpr bool is_rate(Series series) {
  return series >= Series::kFirstRate && series < Series::kPartitionSize;
}
[[nodiscard]] constexpr bool is_rate_capacity(Series series) {
  return series >= Series::kFirstRateCapacity && series < Series::kHiddenReplicas;
}
[[nodiscard]] constexpr Series rate_series(ResourceId resource) {
  return static_cast<Series>(static_cast<std::size_t>(Series::kFirstRate) + resource);
}
[[nodiscard]] constexpr Series capacity_series(ResourceId resource) {
  return static_cast<Series>(static_cast<std::size_t>(Series::kFirstRateCapacity) + resource);
}

// Only for a rate or a rate's capacity.
[[nodiscard]] constexpr ResourceId resource_of(Series series) {
  const Series first = is_rate(series) ? Series::kFirstRate : Series::kFirstRateCapacity;
  return ResourceId{static_cast<std::size_t>(series) - static_cast<std::size_t>(first)};
}

// The labels of kafka_partition_info that hold broker ids.
inline constexpr std::array<std::string_view, 6> kPlacementLabels{
    "replicas", "leader", "isr", "adding", "removing", "offline"};

// A list known to be empty. To Prometheus, an empty label is one that is not there.
inline constexpr std::string_view kNoBrokers = "none";

inline constexpr std::int32_t kNoId = -1;

// A sample with its labels picked out. Its views last as long as the sample's.
struct Reading {
  Series series = Series::kUnknown;
  std::string_view name;
  Fingerprint identity = 0;  // Of the name and the labels, in any order.
  std::int64_t time_ms = 0;
  double value = 0;  // NaN is unknown.
  std::string_view cluster;
  std::string_view topic;
  Fingerprint topic_print = 0;
  std::int32_t partition = kNoId;  // Also where the label is not an id.
  std::int32_t broker = kNoId;
  std::string_view dir;
  std::string_view rack;
  std::array<std::string_view, kPlacementLabels.size()> placement;
};

[[nodiscard]] Reading read_sample(const Sample& sample);

// Why a reading of a known series cannot be used: a label that it lacks, or its value.
[[nodiscard]] Refusal check_labels(const Reading& reading);
[[nodiscard]] Refusal check_value(const Reading& reading);

// kafka_replica_size_bytes{topic="t",partition="0",broker="1"}, for a message.
[[nodiscard]] std::string series_text(const Reading& reading);

// Kafka's own metrics have a topic's name with each dot turned into an underscore.
[[nodiscard]] std::string without_dots(std::string topic);

// Each stores a checked reading in its subject, in place of what was there.
void apply_reading(const Reading& reading, Broker& broker);
void apply_reading(const Reading& reading, Topic& topic);
void apply_reading(const Reading& reading, Partition& partition);

}  // namespace weir::balancer
