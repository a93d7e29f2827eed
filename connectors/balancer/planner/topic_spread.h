#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "connectors/balancer/planner/bands.h"

namespace weir::balancer::planning {

// Each topic's count of replicas, or of leaders, on each broker, against an even split.
class TopicSpread {
 public:
  // `measure` is kTopicReplicas or kTopicLeaders.
  TopicSpread(const Problem& problem, const Layout& layout, Measure measure);

  // One replica or leader passes between two brokers; either may be kNone.
  void shift(TopicIndex topic, BrokerIndex from, BrokerIndex to);

  // The boosted penalty that such a shift would remove.
  [[nodiscard]] double gain(TopicIndex topic, BrokerIndex from, BrokerIndex to) const;

  void boost(TopicIndex topic, BrokerIndex broker, double factor);
  void clear_boosts();

  [[nodiscard]] Measure measure() const { return measure_; }
  [[nodiscard]] const std::vector<BrokerIndex>& pool() const { return pool_; }
  [[nodiscard]] const Band& band(TopicIndex topic) const { return bands_[topic]; }
  [[nodiscard]] int count(TopicIndex topic, BrokerIndex broker) const {
    return cell(topic, broker).count;
  }
  [[nodiscard]] bool is_even(TopicIndex topic) const { return outside_by_topic_[topic] == 0; }
  [[nodiscard]] std::int64_t outside() const { return outside_; }
  [[nodiscard]] double penalty() const { return penalty_; }

  // The brokers on which the topic is out of band, in order.
  [[nodiscard]] std::vector<BrokerIndex> uneven_brokers(const Layout& layout,
                                                        TopicIndex topic) const;

 private:
  struct Cell {
    std::int32_t count = 0;
    float boost = 1;
  };

  [[nodiscard]] std::int64_t key(TopicIndex topic, BrokerIndex broker) const {
    return topic.value() * std::ssize(problem_.brokers) + broker.value();
  }
  [[nodiscard]] std::span<const BrokerIndex> holders(const Layout& layout, TopicIndex topic) const;
  [[nodiscard]] bool counts(BrokerIndex broker) const;
  [[nodiscard]] bool counts(TopicIndex topic, BrokerIndex broker) const;
  [[nodiscard]] Cell cell(TopicIndex topic, BrokerIndex broker) const;
  void add(TopicIndex topic, BrokerIndex broker, int change);
  void tally(TopicIndex topic, int count, std::int64_t cells);

  const Problem& problem_;
  Measure measure_;
  std::vector<BrokerIndex> pool_;
  ByTopic<Band> bands_;
  ByTopic<Penalty> penalties_;
  std::unordered_map<std::int64_t, Cell> cells_;  // Most topics are on few brokers.
  std::vector<std::int64_t> boosted_;
  ByTopic<std::int64_t> outside_by_topic_;
  std::int64_t outside_ = 0;
  double penalty_ = 0;
};

}  // namespace weir::balancer::planning
