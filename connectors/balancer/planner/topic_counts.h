#pragma once

#include <cstdint>
#include <vector>

#include "connectors/balancer/planner/piles.h"

namespace weir::balancer::planning {

// What a change does to a large topic.
struct SpreadChange {
  double cost = 0;  // Negative if the topic becomes more even.
  int piled = 0;    // The change in how far its counts are above their limits.

  SpreadChange operator+(const SpreadChange& other) const {
    return {cost + other.cost, piled + other.piled};
  }
  SpreadChange operator-() const { return {-cost, -piled}; }
};

// Each large topic's replicas and leaders on each broker.
class TopicCounts {
 public:
  TopicCounts(const Problem& problem, const Layout& layout);

  [[nodiscard]] int replicas(LargeTopicIndex topic, BrokerIndex broker) const {
    return cells_[position(topic, broker)].replicas;
  }
  [[nodiscard]] int leaders(LargeTopicIndex topic, BrokerIndex broker) const {
    return cells_[position(topic, broker)].leaders;
  }

  // Of one replica, or one leader, that passes between two brokers. Either may be kNone.
  [[nodiscard]] SpreadChange of_move(LargeTopicIndex topic, BrokerIndex from, BrokerIndex to) const;
  [[nodiscard]] SpreadChange of_election(LargeTopicIndex topic, BrokerIndex from,
                                         BrokerIndex to) const;

  void move(LargeTopicIndex topic, BrokerIndex from, BrokerIndex to);
  void elect(LargeTopicIndex topic, BrokerIndex from, BrokerIndex to);

 private:
  struct Cell {
    std::uint16_t replicas = 0;
    std::uint16_t leaders = 0;
  };

  [[nodiscard]] std::size_t position(LargeTopicIndex topic, BrokerIndex broker) const {
    return topic.value() * problem_.brokers.size() + broker.value();
  }

  const Problem& problem_;
  std::vector<Cell> cells_;
};

}  // namespace weir::balancer::planning
