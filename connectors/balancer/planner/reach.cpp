#include "connectors/balancer/planner/reach.h"

#include <algorithm>

namespace weir::balancer::planning {
namespace {

// Bands shift a little with the totals, so a miss counts only beyond this fraction of a share.
constexpr double kMargin = 0.02;

struct Leeway {
  std::vector<Loads> can_leave;  // By broker.
  Loads movable{};               // All of that.
  Loads largest{};               // Of one replica.
};

Leeway leeway_of(const Workspace& space) {
  const Problem& problem = space.problem();
  const Layout& layout = space.layout();
  Leeway leeway{.can_leave = std::vector<Loads>(problem.nodes.size())};
  for (Part part = 0; part < problem.part_count(); ++part) {
    const PartInfo& info = problem.parts[part];
    if (info.freedom == Freedom::kFrozen) continue;
    Loads loads{};
    add_replica(loads, info, info.size, +1);
    add_leader(loads, info, info.factor, +1);
    for (const Measure measure : kBrokerMeasures) {
      leeway.largest[measure] = std::max(leeway.largest[measure], loads[measure]);
    }
    for (Slot slot = info.first; slot < info.end(); ++slot) {
      const Node node = layout.node[slot];
      if (node == kNone) continue;
      const bool gives = problem.nodes[node].gives || node != problem.start.node[slot];
      if (gives) add_replica(leeway.can_leave[node], info, info.size, +1);
      if (node == layout.leader[part] && (gives || node != problem.start.leader[part])) {
        add_leader(leeway.can_leave[node], info, info.factor, +1);
      }
    }
  }
  for (const Loads& loads : leeway.can_leave) {
    for (const Measure measure : kBrokerMeasures) leeway.movable[measure] += loads[measure];
  }
  return leeway;
}

bool is_out_of_reach(const Workspace& space, const Leeway& leeway, Measure measure) {
  const Problem& problem = space.problem();
  double highest = 0;
  double lacking = 0;
  for (const Node node : problem.members) {
    const Band& band = space.score().band(node, measure);
    const double load = space.placement().loads()[node][measure];
    const double margin = kMargin * band.scale;
    if (load - leeway.can_leave[node][measure] > band.high + margin) return true;
    if (load < band.low - margin && !problem.nodes[node].receives) return true;
    if (!follows_leader(measure) || problem.nodes[node].leads)
      highest = std::max(highest, band.high + margin);
    lacking += std::max(0.0, band.low - margin - load);
  }
  return leeway.largest[measure] > highest || lacking > leeway.movable[measure];
}

}  // namespace

std::optional<RackMisfit> rack_misfit(const Problem& problem, const std::vector<NodeBands>& bands,
                                      Measure measure) {
  if (!problem.has_racks || follows_leader(measure) || problem.pools.size() > 1)
    return std::nullopt;
  Loads least{};
  Loads most{};
  for (const PartInfo& part : problem.parts) {
    const bool sound =
        part.freedom == Freedom::kFree && problem.options.rack_repair && part.fewer_takers == 0;
    add_replica(least, part, part.size, sound && part.factor >= problem.takers.live_racks);
    add_replica(most, part, part.size,
                sound ? problem.takers.rack_limit[part.factor] : part.factor);
  }
  std::vector<Band> racks(problem.takers.rack_members.size(), {.low = 0, .high = 0});
  for (const Node node : problem.members) {
    const NodeInfo& info = problem.nodes[node];
    racks[info.rack].low += bands[node][measure].low - info.other[measure];
    racks[info.rack].high += bands[node][measure].high - info.other[measure];
  }
  for (const Node node : problem.members) {
    const Band& rack = racks[problem.nodes[node].rack];
    if (least[measure] > rack.high) return RackMisfit{node, true, least[measure]};
    if (most[measure] < rack.low) return RackMisfit{node, false, most[measure]};
  }
  return std::nullopt;
}

MeasureSet out_of_reach(const Workspace& space) {
  const Problem& problem = space.problem();
  const bool totals_hold = problem.pools.size() == 1 || problem.racks_are_closed;
  const Leeway leeway = leeway_of(space);
  const std::vector<NodeBands> wider =
      bands_of(problem, space.placement().loads(), problem.options.tolerance + kMargin);
  MeasureSet found;
  for (const Measure measure : kBrokerMeasures) {
    if (space.score().outside(measure) == 0 || !(totals_hold || follows_leader(measure))) continue;
    found[measure] =
        is_out_of_reach(space, leeway, measure) || rack_misfit(problem, wider, measure);
  }
  return found;
}

}  // namespace weir::balancer::planning
