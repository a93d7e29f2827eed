#include "connectors/balancer/planner/steps.h"

namespace weir::balancer::planning {
namespace {

constexpr std::size_t kPartitionSample = 24;
constexpr std::size_t kDestinationSample = 24;

void offer_move(SearchState& state, PartitionIndex partition, Route route, BestStep& best_step) {
  state.add_work(2);
  if (!state.can_move(partition, route.from, route.to)) return;
  const Step step = state.move(partition, route.from, route.to);
  state.add_work(12);
  best_step.offer(state.score().gain(step), state.placement().cost_of(step), step);
}

// The topic's partitions that count on the broker, or else those that do not.
std::vector<PartitionIndex> partitions_by_presence(SearchState& state, const TopicSpread& spread,
                                                   TopicIndex topic, BrokerIndex broker,
                                                   bool present) {
  const Problem& problem = state.problem();
  std::vector<PartitionIndex> partitions;
  for (const PartitionIndex partition : problem.topics[topic].partitions) {
    const PartitionInfo& info = problem.partitions[partition];
    const bool counts = spread.measure() == kTopicLeaders
                            ? state.layout().leader[partition] == broker
                            : holds(state.layout().brokers_of(info), broker);
    if (counts == present && info.mobility != Mobility::kUntouchable)
      partitions.push_back(partition);
  }
  state.add_work(problem.topics[topic].partitions.size() / 2);
  return partitions;
}

}  // namespace

void offer_topic_steps(SearchState& state, const TopicSpread& spread, TopicIndex topic,
                       BrokerIndex broker, bool may_copy, BestStep& best_step) {
  const Problem& problem = state.problem();
  const bool giving = spread.count(topic, broker) > spread.band(topic).high;
  const std::vector<PartitionIndex> partitions =
      partitions_by_presence(state, spread, topic, broker, giving);
  if (spread.measure() == kTopicLeaders) {
    for (const PartitionIndex partition : partitions) {
      if (holds(state.layout().brokers_of(problem.partitions[partition]), broker))
        offer_leaders(state, partition, best_step);
    }
  }
  if (!may_copy || best_step.found()) return;
  const std::vector<BrokerIndex>& destinations =
      problem.racks_are_closed ? problem.pools[problem.brokers[broker].pool] : problem.members;
  state.sample(partitions, kPartitionSample, [&](PartitionIndex partition) {
    if (giving) {
      state.sample(destinations, kDestinationSample, [&](BrokerIndex destination) {
        offer_move(state, partition, {broker, destination}, best_step);
      });
      return;
    }
    for (const BrokerIndex source : state.layout().brokers_of(problem.partitions[partition])) {
      if (source != kNone) offer_move(state, partition, {source, broker}, best_step);
    }
  });
}

}  // namespace weir::balancer::planning
