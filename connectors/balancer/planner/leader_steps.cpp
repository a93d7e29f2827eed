#include "connectors/balancer/planner/steps.h"

namespace weir::balancer::planning {
namespace {

void offer_leader(Workspace& space, Part part, Node leader, Choice& choice) {
  const Step step{.part = part, .leader = leader};
  const double gain = space.score().leader_gain(part, leader) + space.score().topic_gain(step);
  space.spend(2);
  if (gain <= 0 || !may_lead(space.problem(), part, leader)) return;
  choice.offer(gain, space.placement().cost_of(step), step);
}

}  // namespace

void offer_leaders(Workspace& space, Part part, Choice& choice) {
  for (const Node node : space.layout().nodes_of(space.problem().parts[part])) {
    if (node != kNone && node != space.layout().leader[part])
      offer_leader(space, part, node, choice);
  }
}

void offer_handovers(Workspace& space, Node node, std::size_t sample, Choice& choice) {
  bool gives = false;
  bool takes = false;
  for (const Measure measure : {kLeaders, kNetworkOut}) {
    if (space.score().weight(measure) == 0) continue;
    const double load = space.placement().loads()[node][measure];
    gives |= load > space.score().band(node, measure).high;
    takes |= load < space.score().band(node, measure).low;
  }
  if (!gives && !takes) return;
  for (const Shelf shelf : kShelves) {
    space.sample(space.placement().shelf(node, shelf), sample, [&](const Replica& replica) {
      const bool leads = space.layout().leader[replica.part] == node;
      if (leads && gives) offer_leaders(space, replica.part, choice);
      if (!leads && takes) offer_leader(space, replica.part, node, choice);
    });
  }
}

}  // namespace weir::balancer::planning
