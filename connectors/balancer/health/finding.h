#pragma once

#include <array>
#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/model/snapshot.h"

// What a check of a cluster's health has found.
namespace weir::balancer {

enum class FindingLevel { kPage, kWarn, kUnknown, kNote };  // In the order of a report.
inline constexpr std::array<std::string_view, 4> kFindingLevelNames{"page", "warn", "unknown",
                                                                    "note"};
constexpr std::string_view name_of(FindingLevel level) {
  return kFindingLevelNames[static_cast<std::size_t>(level)];
}

// Users' alerts and --ignore lists have these names, so none may change.
inline constexpr auto kHealthRules = std::to_array<std::string_view>(
    {"broker-down",       "disk-failed",      "no-leader",        "follower-behind",
     "leader-not-copied", "no-controller",    "quorum-degraded",  "quorum-small",
     "disk-full",         "disk-filling",     "settings-differ",  "few-brokers",
     "few-replicas",      "internal-topics",  "min-isr-too-high", "no-spare-replica",
     "min-isr-one",       "unclean-election", "rack-spread",      "racks-missing",
     "not-preferred",     "large-partitions", "skewed-topics",    "large-records",
     "throttles-left",    "throttled-topics", "run-stalled",      "run-interrupted",
     "roll-running",      "roll-stopped",     "move-stuck",       "group-retention",
     "groups-abandoned",  "slow-broker",      "unknown"});

struct HealthFinding {
  std::string rule;     // One of kHealthRules.
  std::string subject;  // A broker's id, a group or a setting; empty for the whole cluster.
  FindingLevel level = FindingLevel::kWarn;
  std::string cause;    // Sentences: what is wrong, and what follows from it.
  std::string fix;      // Sentences: what to do.
  std::string command;  // For a shell. Empty where no command helps.

  BrokerList brokers;
  std::vector<std::string> topics;
  std::int64_t partition_count = 0;
  std::vector<std::string> partitions;  // The first hundred, as "orders-3".

  bool may_hide_page = false;  // Of an unknown: what could not be judged may be worth a page.

  // "broker-down:3". It stays the same while the cause lasts, whatever its level and its counts.
  [[nodiscard]] std::string id() const { return subject.empty() ? rule : rule + ':' + subject; }

  // Partitions must come topic by topic.
  void add_partition(const std::string& topic, std::int32_t index);

  bool operator==(const HealthFinding&) const = default;
};

struct HealthCounts {
  std::int64_t brokers = 0;
  std::int64_t brokers_down = 0;
  std::int64_t topics = 0;
  std::int64_t partitions = 0;
  std::int64_t replicas = 0;

  // Partitions, as the filters of `kafka-topics --describe` count them. Each is unknown if some
  // partition lacks what it takes.
  std::optional<std::int64_t> unavailable;
  std::optional<std::int64_t> under_min_isr;
  std::optional<std::int64_t> at_min_isr;
  std::optional<std::int64_t> under_replicated;
  std::optional<std::int64_t> reassigning;
};

// The first that applies. kIncomplete has an unknown that may hide a page.
enum class HealthStatus { kPage, kIncomplete, kWarn, kOk };
inline constexpr std::array<std::string_view, 4> kHealthStatusNames{"page", "incomplete", "warn",
                                                                    "ok"};
constexpr std::string_view name_of(HealthStatus status) {
  return kHealthStatusNames[static_cast<std::size_t>(status)];
}

struct ClusterHealth {
  std::string cluster;
  std::optional<std::int64_t> taken_at_ms;
  HealthCounts counts;
  std::vector<HealthFinding> findings;  // By level. No two have the same id.
  std::vector<std::string> ignored;     // The ids of those that the user does not want.

  [[nodiscard]] std::int64_t count(FindingLevel level) const;
  [[nodiscard]] HealthStatus status() const;
};

[[nodiscard]] nlohmann::ordered_json finding_json(const HealthFinding& finding);
[[nodiscard]] nlohmann::ordered_json health_json(const ClusterHealth& health);

// For a terminal.
[[nodiscard]] std::string health_report(const ClusterHealth& health, bool colour);

}  // namespace weir::balancer
