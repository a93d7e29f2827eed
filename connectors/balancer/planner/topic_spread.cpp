#include "connectors/balancer/planner/topic_spread.h"

#include <algorithm>
#include <cmath>

namespace weir::balancer::planning {

TopicSpread::TopicSpread(const Problem& problem, const Layout& layout, Measure measure)
    : problem_(problem), measure_(measure), outside_by_topic_(problem.topic_count()) {
  for (const Node node : problem.members) {
    if (counts(node)) pool_.push_back(node);
  }
  cells_.reserve(measure == kTopicLeaders ? layout.leader.size() : layout.node.size());
  for (std::int32_t topic = 0; topic < problem.topic_count(); ++topic) {
    const std::span<const Node> nodes = holders(layout, topic);
    const auto total = std::ranges::count_if(nodes, [&](Node node) { return counts(node); });
    const double share =
        static_cast<double>(total) / std::max<double>(1, static_cast<double>(pool_.size()));
    const Band even{std::floor(share), std::ceil(share), share, std::max(share, 1.0)};
    bands_.push_back(problem.selected_topics[topic] ? even : Band{});
    penalties_.emplace_back(bands_.back(), 1);
    tally(topic, 0, std::ssize(pool_));
    for (const Node node : nodes) add(topic, node, +1);
  }
}

std::span<const Node> TopicSpread::holders(const Layout& layout, std::int32_t topic) const {
  const Part first = problem_.topic_start[topic];
  const Part end = problem_.topic_start[topic + 1];
  if (first == end) return {};
  if (measure_ == kTopicLeaders) return std::span(layout.leader).subspan(first, end - first);
  const Slot slot = problem_.parts[first].first;
  return std::span(layout.node).subspan(slot, problem_.parts[end - 1].end() - slot);
}

bool TopicSpread::counts(Node node) const {
  if (node == kNone) return false;
  return measure_ == kTopicLeaders ? problem_.nodes[node].leads : problem_.nodes[node].member;
}

TopicSpread::Cell TopicSpread::cell(std::int32_t topic, Node node) const {
  const auto found = cells_.find(key(topic, node));
  return found == cells_.end() ? Cell{} : found->second;
}

void TopicSpread::tally(std::int32_t topic, int count, std::int64_t cells) {
  const double penalty = penalties_[topic].at(count);
  if (penalty == 0) return;
  penalty_ += penalty * static_cast<double>(cells);
  outside_ += cells;
  outside_by_topic_[topic] += cells;
}

void TopicSpread::add(std::int32_t topic, Node node, int change) {
  if (!counts(node)) return;
  std::int32_t& count = cells_[key(topic, node)].count;
  tally(topic, count, -1);
  count += change;
  tally(topic, count, +1);
}

void TopicSpread::shift(std::int32_t topic, Node from, Node to) {
  if (from == to) return;
  add(topic, from, -1);
  add(topic, to, +1);
}

double TopicSpread::gain(std::int32_t topic, Node from, Node to) const {
  if (from == to) return 0;
  const auto gain_at = [&](Node node, int change) {
    if (!counts(node)) return 0.0;
    const Cell now = cell(topic, node);
    return now.boost * (penalties_[topic].at(now.count) - penalties_[topic].at(now.count + change));
  };
  return gain_at(from, -1) + gain_at(to, +1);
}

void TopicSpread::boost(std::int32_t topic, Node node, double factor) {
  float& boost = cells_[key(topic, node)].boost;
  if (boost == 1) boosted_.push_back(key(topic, node));
  boost *= static_cast<float>(factor);
}

void TopicSpread::clear_boosts() {
  for (const std::int64_t boosted : boosted_) cells_[boosted].boost = 1;
  boosted_.clear();
}

std::vector<Node> TopicSpread::uneven_nodes(const Layout& layout, std::int32_t topic) const {
  std::vector<Node> uneven;
  if (is_even(topic)) return uneven;
  // Where none is a fair count, only a broker that has some can be out of band.
  for (const Node node : bands_[topic].low > 0 ? std::span(pool_) : holders(layout, topic)) {
    if (counts(node) && bands_[topic].distance(count(topic, node)) > 0) uneven.push_back(node);
  }
  std::ranges::sort(uneven);
  uneven.erase(std::unique(uneven.begin(), uneven.end()), uneven.end());
  return uneven;
}

}  // namespace weir::balancer::planning
