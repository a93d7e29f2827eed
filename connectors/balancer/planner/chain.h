#pragma once

#include <span>
#include <vector>

#include "connectors/balancer/planner/search_state.h"

namespace weir::balancer::planning {

// A few random steps, in different partitions, that are taken together or not at all. Where a large
// topic is at its limit on every broker, only such a chain can move any of it.
class Chain {
 public:
  Chain(SearchState& state, bool may_copy);

  // Draws a chain that begins at this broker, and piles up no topic. False if that fails.
  bool draw(BrokerIndex broker);

  [[nodiscard]] double gain() const;  // The weighted penalty that it would remove.
  [[nodiscard]] double cost() const { return cost_; }
  [[nodiscard]] int piled() const { return piled_; }

  // The cost of its largest move, whether it makes that or takes it back.
  [[nodiscard]] double scale() const { return scale_; }

  // Each draw must be followed by one of these.
  void take();
  void drop();

 private:
  struct Change {
    BrokerIndex broker;
    Loads added{};
  };

  [[nodiscard]] bool chance(double probability) { return state_.random_fraction() < probability; }
  [[nodiscard]] bool has(PartitionIndex partition) const;
  [[nodiscard]] Loads& added_to(BrokerIndex broker);
  [[nodiscard]] const Replica* any_replica(BrokerIndex broker, bool movable);
  [[nodiscard]] const Replica* large_replica(BrokerIndex broker, bool movable);
  [[nodiscard]] BrokerIndex partner_of(BrokerIndex broker);
  [[nodiscard]] PartitionIndex other_partition(LargeTopicIndex topic, auto&& suits);

  bool add(const Step& step);
  bool add_move(PartitionIndex partition, BrokerIndex from, BrokerIndex to);
  bool begin_with_move(BrokerIndex broker);
  bool begin_with_election(BrokerIndex broker);
  bool add_reverse();
  bool relieve_pile();
  bool pass_on_replica(LargeTopicIndex topic, BrokerIndex broker);
  bool pass_on_leader(LargeTopicIndex topic, BrokerIndex broker);

  SearchState& state_;
  const Problem& problem_;
  const bool may_copy_;
  std::vector<Measure> measures_;
  TopicCounts counts_;  // With the steps that are drawn.
  std::vector<Step> steps_;
  std::vector<Change> changes_;
  double cost_ = 0;
  double scale_ = 0;
  int piled_ = 0;
};

}  // namespace weir::balancer::planning
