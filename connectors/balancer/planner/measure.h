#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <string_view>

#include "connectors/balancer/model/plan_options.h"

namespace weir::balancer::planning {

// What the planner levels: the goals, and `kFill`, which is used bytes against the disk limit.
enum Measure : std::size_t {
  kFill,
  kDisk,
  kReplicas,
  kNetworkIn,
  kLeaders,
  kNetworkOut,
  kTopicReplicas,
  kTopicLeaders,
  kLogDirs,
};
inline constexpr std::size_t kMeasureCount = kLogDirs + 1;

// The measures that are one number for each broker. They come first, and index `Loads`.
inline constexpr std::array kBrokerMeasures{kFill,      kDisk,    kReplicas,
                                            kNetworkIn, kLeaders, kNetworkOut};
using Loads = std::array<double, kBrokerMeasures.size()>;

template <typename T>
using PerMeasure = std::array<T, kMeasureCount>;

using MeasureSet = std::bitset<kMeasureCount>;
inline constexpr MeasureSet kLeadership{1U << kLeaders | 1U << kNetworkOut | 1U << kTopicLeaders};

constexpr bool follows_leader(Measure measure) { return kLeadership[measure]; }

constexpr Measure measure_of(Goal goal) {
  constexpr std::array kByGoal{kDisk,       kReplicas,     kLeaders,       kNetworkIn,
                               kNetworkOut, kTopicLeaders, kTopicReplicas, kLogDirs};
  return kByGoal[static_cast<std::size_t>(goal)];
}

constexpr std::string_view label_of(Measure measure) {
  for (std::size_t goal = 0; goal < kGoalNames.size(); ++goal) {
    if (measure_of(static_cast<Goal>(goal)) == measure) return kGoalNames[goal];
  }
  return "max-disk";
}

}  // namespace weir::balancer::planning
