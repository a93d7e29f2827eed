#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "connectors/balancer/model/snapshot.h"
#include "connectors/kafka/admin/admin.h"

namespace weir::balancer {

struct LiveSnapshot {
  Snapshot snapshot;                  // Normalized, without rates.
  std::vector<std::string> warnings;  // Such as a broker that did not answer.
};

// Asks a cluster for its placement, running reassignments, min ISR and log directories.
[[nodiscard]] LiveSnapshot take_live_snapshot(kafka::Admin& admin, std::int64_t now_ms);

// The steps of that, for a caller that runs them side by side.

struct ClusterPlacement {
  kafka::Metadata metadata;
  std::map<kafka::TopicPartition, kafka::Reassignment> reassignments;
};

struct ClusterSettings {
  std::map<std::string, kafka::TopicConfig> topics;
  std::map<std::int32_t, std::string> racks;  // Of brokers that are down.
  std::vector<std::string> warnings;

  // The fraction of its leader's local log that a new replica copies, where it is less than all.
  std::map<kafka::TopicPartition, double> copied_parts;
};

using ClusterDisks = std::map<std::int32_t, kafka::BrokerLogDirs>;

[[nodiscard]] ClusterPlacement ask_placement(kafka::Admin& admin);
[[nodiscard]] ClusterSettings ask_settings(kafka::Admin& admin, const kafka::Metadata& metadata);
[[nodiscard]] LiveSnapshot assemble_snapshot(const ClusterPlacement& placement,
                                             const ClusterSettings& settings,
                                             const ClusterDisks& disks, std::int64_t now_ms);

// The settings of a topic that a snapshot and its rates depend on.
[[nodiscard]] std::vector<std::string> topic_setting_keys();

// A topic's setting, or an empty text if it is not known.
[[nodiscard]] std::string_view topic_setting(const ClusterSettings& settings,
                                             const std::string& topic, std::string_view key);

}  // namespace weir::balancer
