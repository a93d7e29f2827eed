#pragma once

#include <algorithm>
#include <array>
#include <bitset>
#include <cstddef>
#include <string_view>

#include "connectors/balancer/model/plan_options.h"
#include "connectors/balancer/model/resource.h"

// What the planner levels. The resources' measures, and every list here, follow from `kResources`.
namespace weir::balancer::planning {

inline constexpr std::size_t kLeaderResourceCount =
    std::ranges::count_if(kResources, &Resource::follows_leader);

// One for each goal, and `kDiskLimit`, which is used bytes against --max-disk.
enum Measure : std::size_t {
  kDiskLimit,
  kDisk,
  kReplicas,  // Then come the resources that do not follow the leader.
  kLeaders = kReplicas + 1 + kResources.size() - kLeaderResourceCount,  // Then those that do.
  kCpu = kLeaders + 1 + kLeaderResourceCount,
  kTopicReplicas,
  kTopicLeaders,
  kLargeTopics,
  kLogDirs,
};
inline constexpr std::size_t kMeasureCount = kLogDirs + 1;

template <typename T>
using PerMeasure = std::array<T, kMeasureCount>;
using MeasureSet = std::bitset<kMeasureCount>;

constexpr Measure measure_of(ResourceId resource) {
  const bool follows = kResources[resource].follows_leader();
  std::size_t measure = (follows ? kLeaders : kReplicas) + 1;
  for (std::size_t row = 0; row < resource; ++row)
    measure += kResources[row].follows_leader() == follows;
  return static_cast<Measure>(measure);
}

constexpr Measure measure_of(Goal goal) {
  switch (goal) {
    case Goal::kDisk:
      return kDisk;
    case Goal::kReplicas:
      return kReplicas;
    case Goal::kLeaders:
      return kLeaders;
    case Goal::kCpu:
      return kCpu;
    case Goal::kTopicLeaders:
      return kTopicLeaders;
    case Goal::kTopicReplicas:
      return kTopicReplicas;
    case Goal::kLargeTopics:
      return kLargeTopics;
    case Goal::kLogDirs:
      return kLogDirs;
    default:
      return measure_of(resource_of(goal).value());
  }
}

constexpr std::string_view label_of(Measure measure) {
  for (std::size_t goal = 0; goal < kGoalNames.size(); ++goal) {
    if (measure_of(Goal{goal}) == measure) return kGoalNames[goal];
  }
  return "max-disk";
}

// Whether it is a row of `kResources`, which CPU is not.
constexpr bool is_resource(Measure measure) {
  return measure > kReplicas && measure < kCpu && measure != kLeaders;
}

inline constexpr PerMeasure<ResourceId> kResourceByMeasure = [] {
  PerMeasure<ResourceId> resources{};
  for (const ResourceId resource : kResourceIds) resources[measure_of(resource)] = resource;
  return resources;
}();

// Only for a measure that is a resource.
constexpr ResourceId resource_of(Measure measure) { return kResourceByMeasure[measure]; }

// Whether a change of leader affects it. Such a measure is levelled among the brokers that may
// lead, after the others, and by elections where those suffice.
constexpr bool follows_leader(Measure measure) {
  return (measure >= kLeaders && measure < kTopicReplicas) || measure == kTopicLeaders ||
         measure == kLargeTopics;
}

inline constexpr MeasureSet kLeadership = [] {
  unsigned long long bits = 0;
  for (std::size_t at = 0; at < kMeasureCount; ++at) {
    if (follows_leader(static_cast<Measure>(at))) bits |= 1ULL << at;
  }
  return bits;
}();

// The measures that are one number for each broker. They come first, and index `Loads`.
inline constexpr auto kBrokerMeasures = [] {
  std::array<Measure, kTopicReplicas> measures{};
  for (std::size_t at = 0; at < measures.size(); ++at) measures[at] = static_cast<Measure>(at);
  return measures;
}();
using Loads = std::array<double, kBrokerMeasures.size()>;

// An array of just those that pass the test, so that a loop over it has a fixed length.
template <typename Test>
constexpr auto broker_measures_where(Test test) {
  std::array<Measure, std::ranges::count_if(kBrokerMeasures, Test{})> found{};
  std::ranges::copy_if(kBrokerMeasures, found.begin(), test);
  return found;
}

// Those that only moving a replica changes.
inline constexpr auto kDataMeasures =
    broker_measures_where([](Measure each) { return !follows_leader(each); });
inline constexpr auto kNonDiskDataMeasures =
    broker_measures_where([](Measure each) { return !follows_leader(each) && each > kDisk; });
inline constexpr auto kDataResources =
    broker_measures_where([](Measure each) { return !follows_leader(each) && is_resource(each); });

inline constexpr auto kLeaderMeasures =
    broker_measures_where([](Measure each) { return follows_leader(each); });
inline constexpr auto kLeaderResources =
    broker_measures_where([](Measure each) { return follows_leader(each) && each != kLeaders; });

// The loads that every replica adds to. Of these, only CPU follows the leader as well.
inline constexpr auto kFollowerResources = broker_measures_where([](Measure each) {
  return each == kCpu || (is_resource(each) && kResources[resource_of(each)].follower_cost != 0);
});
static_assert(std::ranges::count_if(kFollowerResources, follows_leader) == 1);

}  // namespace weir::balancer::planning
