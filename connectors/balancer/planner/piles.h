#pragma once

#include <vector>

#include "connectors/balancer/planner/problem.h"

// How piled the large topics are.
namespace weir::balancer::planning {

// Sets `Problem::large`, from the rest of the problem.
void find_large_topics(Problem& problem, const Snapshot& snapshot);

[[nodiscard]] inline std::int32_t group_of(const Problem& problem, PoolKind groups,
                                           RackIndex rack) {
  return groups == PoolKind::kRack   ? rack.value()
         : groups == PoolKind::kSite ? problem.site_of[rack].value()
                                     : 0;
}

[[nodiscard]] inline std::int32_t group_of(const Problem& problem, PoolKind groups,
                                           BrokerIndex broker) {
  return group_of(problem, groups, problem.brokers[broker].rack);
}

[[nodiscard]] inline const TopicShare& share_of(const Problem& problem, const LargeTopic& large,
                                                BrokerIndex broker) {
  return problem.large.replica_shares[large.first_share + group_of(problem, large.groups, broker)];
}

[[nodiscard]] inline TopicBand replica_band(const Problem& problem, LargeTopicIndex index,
                                            BrokerIndex broker) {
  const LargeTopic& large = problem.large.all[index];
  return share_of(problem, large, broker).band(problem.large.weights[broker], large.limited);
}

[[nodiscard]] inline TopicBand leader_band(const Problem& problem, LargeTopicIndex index) {
  const LargeTopic& large = problem.large.all[index];
  return large.leaders.band(1, large.limited);
}

// A broker that has more than the even count of a large topic's replicas or leaders.
struct Pile {
  LargeTopicIndex topic;
  BrokerIndex broker;
  bool of_leaders = false;
  int count = 0;
  TopicBand band;

  [[nodiscard]] bool is_too_high() const { return count > band.limit; }
};

// By topic. It leaves out the brokers that are leaving, the leaders of demoted ones, and what
// breaks a pin.
[[nodiscard]] std::vector<Pile> piles_of(const Problem& problem, const Layout& layout);

// Puts partitions back as they were at the start, where they make a pile too high. It spares those
// in the sorted list `forced`, and returns whether it changed anything.
bool take_back_piles(const Problem& problem, const std::vector<PartitionIndex>& forced,
                     Layout& layout);

}  // namespace weir::balancer::planning
