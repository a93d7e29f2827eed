#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "connectors/balancer/model/plan_options.h"
#include "connectors/balancer/model/snapshot.h"

namespace weir::balancer {

// Bytes a second, for each broker and direction.
inline constexpr std::int64_t kDefaultThrottle = std::int64_t{50} << 20;

// The change of one partition.
struct PlanEntry {
  std::string topic;
  std::int32_t partition = 0;
  BrokerList replicas;
  BrokerList from;                    // Empty in another tool's file.
  std::vector<std::string> log_dirs;  // Empty, or a path or "any" for each of `replicas`.
  std::int64_t bytes = 0;
  std::string reason;  // A goal's name, or what forced it: "remove", "rack", "demote", ...
  bool operator==(const PlanEntry&) const = default;
};

struct Unmet {
  std::string goal;  // A goal's name, or one such as "remove", "rack" or "max-disk".
  BrokerList brokers;
  std::string why;
  std::string hint;
  bool operator==(const Unmet&) const = default;
};

struct Load {
  std::optional<std::int64_t> disk_bytes;
  std::int64_t replicas = 0;
  std::int64_t leaders = 0;
  PerResource<std::optional<double>> rates;
  std::optional<double> cpu_cores;
  bool operator==(const Load&) const = default;
};

struct BrokerLoads {
  BrokerId id{};
  std::string rack;
  bool alive = true;
  std::optional<std::int64_t> capacity_bytes;
  Load before;
  Load after;
  std::optional<double> cpu_capacity_cores;
  bool operator==(const BrokerLoads&) const = default;
};

// How level a goal's load is.
struct Balance {
  std::int64_t out_of_band = 0;  // Brokers.
  double worst = 0;              // The largest distance from a fair share, as a fraction of it.
  bool operator==(const Balance&) const = default;
};

struct GoalOutcome {
  Goal goal{};
  Balance before;
  Balance after;
  bool operator==(const GoalOutcome&) const = default;
};

// The most replicas, or leaders, that one broker has of a topic, and that broker's even count.
struct Peak {
  std::int64_t most = 0;
  std::int64_t even = 0;
  bool operator==(const Peak&) const = default;
};

struct TopicPeaks {
  Peak replicas;
  Peak leaders;
  bool operator==(const TopicPeaks&) const = default;
};

struct TopicOutcome {
  std::string topic;
  TopicPeaks before;
  TopicPeaks after;
  bool operator==(const TopicOutcome&) const = default;
};

struct Plan {
  std::vector<PlanEntry> entries;  // In the order in which to run them.
  std::string id;
  std::string cluster;
  PlanOptions options;  // With the goals that were used.
  std::int64_t moves = 0;
  std::int64_t leader_changes = 0;
  std::int64_t bytes_moved = 0;
  std::optional<std::int64_t> bytes_lower_bound;
  std::vector<GoalOutcome> goals;
  std::vector<TopicOutcome> uneven_topics;  // The few large ones that are most piled.
  std::vector<Unmet> unmet;
  std::vector<BrokerLoads> brokers;
  std::vector<std::string> warnings;  // Whole sentences: unknown sizes, uneven racks, ...
  bool operator==(const Plan&) const = default;
};

// Sixteen hex digits that depend on the changes alone.
[[nodiscard]] std::string plan_id(const std::vector<PlanEntry>& entries);

// The cluster as it will be once the entries have run and their preferred leaders are elected.
[[nodiscard]] Snapshot apply_plan(Snapshot snapshot, const std::vector<PlanEntry>& entries);

}  // namespace weir::balancer
