#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/model/snapshot.h"
#include "connectors/balancer/model/stated_facts.h"

namespace weir::balancer {

enum class Goal {
  kDisk,
  kReplicas,
  kLeaders,
  kNetworkIn,
  kNetworkOut,
  kTopicLeaders,
  kTopicReplicas,
  kLogDirs,
};

inline constexpr std::array<std::string_view, 8> kGoalNames{
    "disk",        "replicas",      "leaders",        "network-in",
    "network-out", "topic-leaders", "topic-replicas", "log-dirs"};

constexpr std::string_view name_of(Goal goal) { return kGoalNames[static_cast<std::size_t>(goal)]; }

using BrokerSet = std::set<BrokerId>;

struct PlanOptions {
  std::optional<std::vector<Goal>> goals;  // By priority. Unset: the defaults that the data allows.
  double tolerance = 0.05;
  double max_disk = 0.85;
  bool rack_repair = true;
  BrokerSet remove_brokers;
  BrokerSet demote_brokers;
  BrokerSet from_brokers;           // Empty: any broker may give.
  BrokerSet to_brokers;             // Empty: any broker may receive.
  std::vector<std::string> topics;  // Names or patterns; see select_topics. Empty: all.
  std::vector<std::string> topics_exclude;
  std::optional<std::int32_t> replication_factor;
  std::optional<std::int64_t> max_bytes;
  std::optional<std::int64_t> max_moves;

  // Only recorded here. Whoever reads the cluster applies it to the snapshot.
  StatedFacts stated;

  bool operator==(const PlanOptions&) const = default;
};

}  // namespace weir::balancer
