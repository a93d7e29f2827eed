#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <vector>

#include "connectors/balancer/planner/indexes.h"

// What the `large-topics` goal asks: which topics count, and how many of their replicas and leaders
// each broker should have and may have.
namespace weir::balancer::planning {

// One topic's replicas, or leaders, on one broker.
struct TopicBand {
  int low = 0;  // The even count, rounded down and up.
  int high = 0;
  int limit = 0;  // With more, the topic is more piled than it was.
};

// For a set of brokers, as counts for each unit of their weight.
struct TopicShare {
  double even = 0;
  double peak = 0;                                // The most that any of them has at the start.
  double most = std::numeric_limits<int>::max();  // For a broker of any weight.

  [[nodiscard]] TopicBand band(double weight, bool limited) const {
    constexpr double kRounding = 1e-7;
    const double count = std::min(even * weight, most);
    const int low = static_cast<int>(count + kRounding);
    const int high = low + (count - low > kRounding);
    if (!limited) return {low, high, std::numeric_limits<int>::max()};
    return {low, high, std::max(high, static_cast<int>(std::min(peak * weight, most) + kRounding))};
  }
};

struct LargeTopic {
  TopicIndex topic;
  TopicShare leaders;

  // A topic with a replica in every rack, or site, has a share for each of them. A pinned topic has
  // one for each rack.
  PoolKind groups = PoolKind::kAll;
  std::int32_t first_share = 0;  // In `LargeTopics::replica_shares`.

  // What it costs to have one replica, or one leader, more or less than even.
  double replica_price = 0;
  double leader_price = 0;

  bool limited = false;  // Whether it is large enough for the goal to forbid piling it up.

  // Whether its leaders are worth evening out in a cluster that needs nothing else.
  bool major = false;
};

struct LargeTopics {
  ByLargeTopic<LargeTopic> all;  // Empty without the goal.
  ByTopic<LargeTopicIndex> index;
  std::vector<TopicShare> replica_shares;
  ByBroker<double> weights;  // For replicas; 0 for a broker that is not a member.
};

}  // namespace weir::balancer::planning
