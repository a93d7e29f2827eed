#include "connectors/balancer/planner/topic_spread.h"

#include <algorithm>
#include <cmath>

namespace weir::balancer::planning {

TopicSpread::TopicSpread(const Problem& problem, const Layout& layout, Measure measure)
    : problem_(problem), measure_(measure), outside_by_topic_(problem.topics.size()) {
  for (const BrokerIndex broker : problem.members) {
    if (counts(broker)) pool_.push_back(broker);
  }
  cells_.reserve(measure == kTopicLeaders ? layout.leader.size() : layout.broker.size());
  for (const TopicIndex topic : problem.topics.indexes()) {
    const std::span<const BrokerIndex> brokers = holders(layout, topic);
    const auto is_counted = [&](BrokerIndex broker) { return counts(topic, broker); };
    const auto total = std::ranges::count_if(brokers, is_counted);
    const auto places =
        problem.has_pins ? std::ranges::count_if(pool_, is_counted) : std::ssize(pool_);
    const double share =
        static_cast<double>(total) / std::max<double>(1, static_cast<double>(places));
    const Band even{std::floor(share), std::ceil(share), share, std::max(share, 1.0)};
    bands_.push_back(problem.topics[topic].selected ? even : Band{});
    penalties_.emplace_back(bands_.back(), 1);
    tally(topic, 0, places);
    for (const BrokerIndex broker : brokers) add(topic, broker, +1);
  }
}

std::span<const BrokerIndex> TopicSpread::holders(const Layout& layout, TopicIndex topic) const {
  const IndexRange<PartitionIndex> partitions = problem_.topics[topic].partitions;
  if (partitions.empty()) return {};
  if (measure_ == kTopicLeaders) return layout.leader.slice(partitions);
  return layout.broker.slice({problem_.partitions[partitions.first].first,
                              problem_.partitions[partitions.limit - 1].end()});
}

bool TopicSpread::counts(BrokerIndex broker) const {
  if (broker == kNone) return false;
  return measure_ == kTopicLeaders ? problem_.brokers[broker].leads
                                   : problem_.brokers[broker].member;
}

// A topic is split evenly over the brokers that its pins allow.
bool TopicSpread::counts(TopicIndex topic, BrokerIndex broker) const {
  if (!counts(broker)) return false;
  if (!problem_.has_pins) return true;
  const EligibleBrokers& eligible = problem_.eligible_for(problem_.topics[topic]);
  return eligible.may_hold(broker) && (measure_ != kTopicLeaders || eligible.may_lead(broker));
}

TopicSpread::Cell TopicSpread::cell(TopicIndex topic, BrokerIndex broker) const {
  const auto found = cells_.find(key(topic, broker));
  return found == cells_.end() ? Cell{} : found->second;
}

void TopicSpread::tally(TopicIndex topic, int count, std::int64_t cells) {
  const double penalty = penalties_[topic].at(count);
  if (penalty == 0) return;
  penalty_ += penalty * static_cast<double>(cells);
  outside_ += cells;
  outside_by_topic_[topic] += cells;
}

void TopicSpread::add(TopicIndex topic, BrokerIndex broker, int change) {
  if (!counts(topic, broker)) return;
  std::int32_t& count = cells_[key(topic, broker)].count;
  tally(topic, count, -1);
  count += change;
  tally(topic, count, +1);
}

void TopicSpread::shift(TopicIndex topic, BrokerIndex from, BrokerIndex to) {
  if (from == to) return;
  add(topic, from, -1);
  add(topic, to, +1);
}

double TopicSpread::gain(TopicIndex topic, BrokerIndex from, BrokerIndex to) const {
  if (from == to) return 0;
  const auto gain_at = [&](BrokerIndex broker, int change) {
    if (!counts(topic, broker)) return 0.0;
    const Cell now = cell(topic, broker);
    return now.boost * (penalties_[topic].at(now.count) - penalties_[topic].at(now.count + change));
  };
  return gain_at(from, -1) + gain_at(to, +1);
}

void TopicSpread::boost(TopicIndex topic, BrokerIndex broker, double factor) {
  float& boost = cells_[key(topic, broker)].boost;
  if (boost == 1) boosted_.push_back(key(topic, broker));
  boost *= static_cast<float>(factor);
}

void TopicSpread::clear_boosts() {
  for (const std::int64_t boosted : boosted_) cells_[boosted].boost = 1;
  boosted_.clear();
}

std::vector<BrokerIndex> TopicSpread::uneven_brokers(const Layout& layout, TopicIndex topic) const {
  std::vector<BrokerIndex> uneven;
  if (is_even(topic)) return uneven;
  // Where zero is a fair count, only a broker that has some can be out of band.
  for (const BrokerIndex broker :
       bands_[topic].low > 0 ? std::span(pool_) : holders(layout, topic)) {
    if (counts(topic, broker) && bands_[topic].distance(count(topic, broker)) > 0)
      uneven.push_back(broker);
  }
  std::ranges::sort(uneven);
  uneven.erase(std::unique(uneven.begin(), uneven.end()), uneven.end());
  return uneven;
}

}  // namespace weir::balancer::planning
