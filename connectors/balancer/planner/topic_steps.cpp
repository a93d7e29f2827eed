#include "connectors/balancer/planner/steps.h"

namespace weir::balancer::planning {
namespace {

constexpr std::size_t kPartSample = 24;
constexpr std::size_t kTakerSample = 24;

void offer_move(Workspace& space, Part part, Route route, Choice& choice) {
  space.spend(2);
  if (!space.can_move(part, route.from, route.to)) return;
  const Step step = space.move(part, route.from, route.to);
  space.spend(12);
  choice.offer(space.score().gain(step), space.placement().cost_of(step), step);
}

// The topic's partitions that count on the broker, or else those that do not.
std::vector<Part> parts_by_presence(Workspace& space, const TopicSpread& spread, std::int32_t topic,
                                    Node node, bool present) {
  const Problem& problem = space.problem();
  std::vector<Part> parts;
  for (Part part = problem.topic_start[topic]; part < problem.topic_start[topic + 1]; ++part) {
    const PartInfo& info = problem.parts[part];
    const bool counts = spread.measure() == kTopicLeaders
                            ? space.layout().leader[part] == node
                            : holds(space.layout().nodes_of(info), node);
    if (counts == present && info.freedom != Freedom::kFrozen) parts.push_back(part);
  }
  space.spend((problem.topic_start[topic + 1] - problem.topic_start[topic]) / 2);
  return parts;
}

}  // namespace

void offer_topic_steps(Workspace& space, const TopicSpread& spread, std::int32_t topic, Node node,
                       bool may_copy, Choice& choice) {
  const Problem& problem = space.problem();
  const bool giving = spread.count(topic, node) > spread.band(topic).high;
  const std::vector<Part> parts = parts_by_presence(space, spread, topic, node, giving);
  if (spread.measure() == kTopicLeaders) {
    for (const Part part : parts) {
      if (holds(space.layout().nodes_of(problem.parts[part]), node))
        offer_leaders(space, part, choice);
    }
  }
  if (!may_copy || choice.found()) return;
  const std::vector<Node>& takers =
      problem.racks_are_closed ? problem.pools[problem.nodes[node].pool] : problem.members;
  space.sample(parts, kPartSample, [&](Part part) {
    if (giving) {
      space.sample(takers, kTakerSample,
                   [&](Node taker) { offer_move(space, part, {node, taker}, choice); });
      return;
    }
    for (const Node giver : space.layout().nodes_of(problem.parts[part])) {
      if (giver != kNone) offer_move(space, part, {giver, node}, choice);
    }
  });
}

}  // namespace weir::balancer::planning
