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
  void shift(std::int32_t topic, Node from, Node to);

  // The boosted penalty that such a shift would remove.
  [[nodiscard]] double gain(std::int32_t topic, Node from, Node to) const;

  void boost(std::int32_t topic, Node node, double factor);
  void clear_boosts();

  [[nodiscard]] Measure measure() const { return measure_; }
  [[nodiscard]] const std::vector<Node>& pool() const { return pool_; }
  [[nodiscard]] const Band& band(std::int32_t topic) const { return bands_[topic]; }
  [[nodiscard]] int count(std::int32_t topic, Node node) const { return cell(topic, node).count; }
  [[nodiscard]] bool is_even(std::int32_t topic) const { return outside_by_topic_[topic] == 0; }
  [[nodiscard]] std::int64_t outside() const { return outside_; }
  [[nodiscard]] double penalty() const { return penalty_; }

  // The brokers on which the topic is out of band, in order.
  [[nodiscard]] std::vector<Node> uneven_nodes(const Layout& layout, std::int32_t topic) const;

 private:
  struct Cell {
    std::int32_t count = 0;
    float boost = 1;
  };

  [[nodiscard]] std::int64_t key(std::int32_t topic, Node node) const {
    return std::int64_t{topic} * problem_.node_count() + node;
  }
  [[nodiscard]] std::span<const Node> holders(const Layout& layout, std::int32_t topic) const;
  [[nodiscard]] bool counts(Node node) const;
  [[nodiscard]] Cell cell(std::int32_t topic, Node node) const;
  void add(std::int32_t topic, Node node, int change);
  void tally(std::int32_t topic, int count, std::int64_t cells);

  const Problem& problem_;
  Measure measure_;
  std::vector<Node> pool_;
  std::vector<Band> bands_;
  std::vector<Penalty> penalties_;
  std::unordered_map<std::int64_t, Cell> cells_;  // Most topics are on few brokers.
  std::vector<std::int64_t> boosted_;
  std::vector<std::int64_t> outside_by_topic_;
  std::int64_t outside_ = 0;
  double penalty_ = 0;
};

}  // namespace weir::balancer::planning
