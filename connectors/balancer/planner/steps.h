#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "connectors/balancer/planner/workspace.h"

// The kinds of step that the search can take. Each function offers its best to a `Choice`.
namespace weir::balancer::planning {

// The best step, or pair of steps, seen so far: the one with the most gain for its cost.
class Choice {
 public:
  Choice() = default;
  explicit Choice(double cost_limit) : cost_limit_(cost_limit) {}

  [[nodiscard]] bool is_beaten_by(double gain, double cost) const {
    return gain - kWorth * cost > merit_ * std::max(cost, kLeastCost) && cost < cost_limit_;
  }
  bool offer(double gain, double cost, const Step& first, const Step& second = {}) {
    if (!is_beaten_by(gain, cost)) return false;
    merit_ = merit_of(gain, cost);
    first_ = first;
    second_ = second;
    return true;
  }

  [[nodiscard]] static double merit_of(double gain, double cost) {
    return (gain - kWorth * cost) / std::max(cost, kLeastCost);
  }
  [[nodiscard]] double merit() const { return merit_; }
  [[nodiscard]] bool found() const { return first_.part != kNone; }

  // Takes what was found, if anything.
  bool take(Workspace& space) const;

 private:
  static constexpr double kLeastCost = 0.25;  // So that free steps rank by their gain.

  double cost_limit_ = kUnlimited;
  double merit_ = 1e-5;
  Step first_;
  Step second_;
};

struct Route {
  Node from = kNone;
  Node to = kNone;
};

// Routes between the broker and the `count` partners that lack most what it has too much of, and
// the reverse. With `wide`, as many again are drawn by chance, and other pools are tried too.
[[nodiscard]] std::vector<Route> routes_for(Workspace& space, Node node, std::size_t count,
                                            bool wide);

// Each looks at about `sample` replicas of a broker.
void offer_moves(Workspace& space, std::span<const Route> routes, std::size_t sample,
                 Choice& choice);
void offer_swaps(Workspace& space, Route route, std::size_t sample, Choice& choice);
void offer_handovers(Workspace& space, Node node, std::size_t sample, Choice& choice);

// Makes each other replica of the partition its leader.
void offer_leaders(Workspace& space, Part part, Choice& choice);

// Steps that bring the topic's count on the broker towards even.
void offer_topic_steps(Workspace& space, const TopicSpread& spread, std::int32_t topic, Node node,
                       bool may_copy, Choice& choice);

}  // namespace weir::balancer::planning
