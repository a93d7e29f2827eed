#include "connectors/balancer/planner/topic_counts.h"

namespace weir::balancer::planning {
namespace {

// Of the one that brings a broker's count to `count`. Each one further from even costs more than
// the last, and none as much as twice the price.
SpreadChange change_to(int count, const TopicBand& band, double price) {
  const int away = count > band.high ? count - band.high : std::min(0, count - 1 - band.low);
  const double scale = std::max(1.0, 0.5 * band.high);
  return {away == 0 ? 0 : 2 * price * away / (std::abs(away) + scale), count > band.limit};
}

}  // namespace

TopicCounts::TopicCounts(const Problem& problem, const Layout& layout)
    : problem_(problem), cells_(problem.large.all.size() * problem.brokers.size()) {
  for (const LargeTopicIndex topic : problem.large.all.indexes()) {
    for (const PartitionIndex partition :
         problem.topics[problem.large.all[topic].topic].partitions) {
      for (const BrokerIndex broker : layout.brokers_of(problem.partitions[partition]))
        move(topic, kNone, broker);
      elect(topic, kNone, layout.leader[partition]);
    }
  }
}

SpreadChange TopicCounts::of_move(LargeTopicIndex topic, BrokerIndex from, BrokerIndex to) const {
  const auto at = [&](BrokerIndex broker, int added) {
    if (broker == kNone || !problem_.brokers[broker].member) return SpreadChange{};
    return change_to(replicas(topic, broker) + added, replica_band(problem_, topic, broker),
                     problem_.large.all[topic].replica_price);
  };
  return from == to ? SpreadChange{} : at(to, 1) + -at(from, 0);
}

SpreadChange TopicCounts::of_election(LargeTopicIndex topic, BrokerIndex from,
                                      BrokerIndex to) const {
  if (from == to) return {};
  const TopicBand band = leader_band(problem_, topic);
  const auto at = [&](BrokerIndex broker, int added) {
    if (broker == kNone || !problem_.brokers[broker].leads) return SpreadChange{};
    return change_to(leaders(topic, broker) + added, band, problem_.large.all[topic].leader_price);
  };
  return at(to, 1) + -at(from, 0);
}

void TopicCounts::move(LargeTopicIndex topic, BrokerIndex from, BrokerIndex to) {
  if (from != kNone) --cells_[position(topic, from)].replicas;
  if (to != kNone) ++cells_[position(topic, to)].replicas;
}

void TopicCounts::elect(LargeTopicIndex topic, BrokerIndex from, BrokerIndex to) {
  if (from != kNone) --cells_[position(topic, from)].leaders;
  if (to != kNone) ++cells_[position(topic, to)].leaders;
}

}  // namespace weir::balancer::planning
