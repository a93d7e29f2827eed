#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "connectors/balancer/planner/search_state.h"

// The kinds of step that the search can take. Each function offers its best to a `BestStep`.
namespace weir::balancer::planning {

// The best step, or pair of steps, seen so far: the one with the most gain for its cost.
class BestStep {
 public:
  BestStep() = default;
  explicit BestStep(double cost_limit) : cost_limit_(cost_limit) {}

  [[nodiscard]] bool is_beaten_by(double gain, double cost) const {
    return gain - kMinGainPerCost * cost > efficiency_ * std::max(cost, kLeastCost) &&
           cost < cost_limit_;
  }
  bool offer(double gain, double cost, const Step& first, const Step& second = {}) {
    if (!is_beaten_by(gain, cost)) return false;
    efficiency_ = efficiency_of(gain, cost);
    first_ = first;
    second_ = second;
    return true;
  }

  [[nodiscard]] static double efficiency_of(double gain, double cost) {
    return (gain - kMinGainPerCost * cost) / std::max(cost, kLeastCost);
  }
  [[nodiscard]] double efficiency() const { return efficiency_; }
  [[nodiscard]] bool found() const { return first_.partition != kNone; }

  // Takes what was found, if anything.
  bool take(SearchState& state) const;

 private:
  static constexpr double kLeastCost = 0.25;  // So that free steps rank by their gain.

  double cost_limit_ = kUnlimited;
  double efficiency_ = 1e-5;
  Step first_;
  Step second_;
};

struct Route {
  BrokerIndex from = kNone;
  BrokerIndex to = kNone;
};

// Routes between the broker and the `count` partners that lack most what it has too much of, and
// the reverse. With `wide`, as many again are drawn at random, and other pools are tried too.
[[nodiscard]] std::vector<Route> routes_for(SearchState& state, BrokerIndex broker,
                                            std::size_t count, bool wide);

// Each looks at about `sample` replicas of a broker.
void offer_moves(SearchState& state, std::span<const Route> routes, std::size_t sample,
                 BestStep& best_step);
void offer_swaps(SearchState& state, Route route, std::size_t sample, BestStep& best_step);
void offer_leader_changes(SearchState& state, BrokerIndex broker, std::size_t sample,
                          BestStep& best_step);

// Makes each other replica of the partition its leader.
void offer_leaders(SearchState& state, PartitionIndex partition, BestStep& best_step);

// Steps that bring the topic's count on the broker towards even.
void offer_topic_steps(SearchState& state, const TopicSpread& spread, TopicIndex topic,
                       BrokerIndex broker, bool may_copy, BestStep& best_step);

}  // namespace weir::balancer::planning
