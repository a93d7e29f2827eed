#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/balancer/model/pin.h"
#include "connectors/balancer/model/removed_dirs.h"
#include "connectors/balancer/model/snapshot.h"
#include "connectors/balancer/model/stated_facts.h"

namespace weir::balancer {

enum class Goal : std::size_t {
  kDisk,
  kReplicas,
  kLeaders,
  kCpu,
  kFirstResource,  // One goal for each row of `kResources`.
  kTopicLeaders = kFirstResource + kResources.size(),
  kTopicReplicas,
  kLargeTopics,
  kLogDirs,
};

constexpr Goal goal_of(ResourceId resource) {
  return Goal{static_cast<std::size_t>(Goal::kFirstResource) + resource};
}

constexpr std::optional<ResourceId> resource_of(Goal goal) {
  for (const ResourceId resource : kResourceIds) {
    if (goal_of(resource) == goal) return resource;
  }
  return std::nullopt;
}

constexpr std::string_view name_of(Goal goal) {
  switch (goal) {
    case Goal::kDisk:
      return "disk";
    case Goal::kReplicas:
      return "replicas";
    case Goal::kLeaders:
      return "leaders";
    case Goal::kCpu:
      return "cpu";
    case Goal::kTopicLeaders:
      return "topic-leaders";
    case Goal::kTopicReplicas:
      return "topic-replicas";
    case Goal::kLargeTopics:
      return "large-topics";
    case Goal::kLogDirs:
      return "log-dirs";
    default:
      return kResources[resource_of(goal).value()].name;
  }
}

// By goal.
inline constexpr auto kGoalNames = [] {
  std::array<std::string_view, static_cast<std::size_t>(Goal::kLogDirs) + 1> names;
  for (std::size_t goal = 0; goal < names.size(); ++goal) names[goal] = name_of(Goal{goal});
  return names;
}();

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
  DirSet remove_dirs;  // One that the cluster does not have is passed over.

  // Only recorded here. Whoever reads the cluster applies it to the snapshot.
  StatedFacts stated;

  std::vector<Pin> pins;

  bool operator==(const PlanOptions&) const = default;
};

}  // namespace weir::balancer
