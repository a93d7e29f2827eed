#include "connectors/balancer/planner/reach.h"

#include <algorithm>

namespace weir::balancer::planning {
namespace {

// Bands shift a little with the totals, so a miss counts only beyond this fraction of a share.
constexpr double kMargin = 0.02;

struct MovableLoad {
  ByBroker<Loads> can_leave;
  Loads total{};    // All of that.
  Loads largest{};  // Of one replica.
};

MovableLoad movable_load(const SearchState& state) {
  const Problem& problem = state.problem();
  const Layout& layout = state.layout();
  MovableLoad movable{.can_leave = ByBroker<Loads>(problem.brokers.size())};
  for (const PartitionIndex partition : problem.partitions.indexes()) {
    const PartitionInfo& info = problem.partitions[partition];
    if (info.mobility == Mobility::kUntouchable) continue;
    Loads loads{};
    add_replica(loads, info, info.size, +1);
    add_leader(loads, info, info.factor, +1);
    for (const Measure measure : kBrokerMeasures) {
      movable.largest[measure] = std::max(movable.largest[measure], loads[measure]);
    }
    for (const SlotIndex slot : info.slots()) {
      const BrokerIndex broker = layout.broker[slot];
      if (broker == kNone) continue;
      const bool gives = problem.brokers[broker].gives || broker != problem.start.broker[slot];
      if (gives) add_replica(movable.can_leave[broker], info, info.size, +1);
      if (broker == layout.leader[partition])
        add_leader(movable.can_leave[broker], info, info.factor, +1);
    }
  }
  for (const Loads& loads : movable.can_leave) {
    for (const Measure measure : kBrokerMeasures) movable.total[measure] += loads[measure];
  }
  return movable;
}

bool is_out_of_reach(const SearchState& state, const MovableLoad& movable, Measure measure) {
  const Problem& problem = state.problem();
  double highest = 0;
  double lacking = 0;
  for (const BrokerIndex broker : problem.members) {
    const Band& band = state.score().band(broker, measure);
    const double load = state.placement().loads()[broker][measure];
    const double margin = kMargin * band.scale;
    if (load - movable.can_leave[broker][measure] > band.high + margin) return true;
    if (load < band.low - margin && !follows_leader(measure) && !problem.brokers[broker].receives)
      return true;
    if (!follows_leader(measure) || problem.brokers[broker].leads)
      highest = std::max(highest, band.high + margin);
    lacking += std::max(0.0, band.low - margin - load);
  }
  return movable.largest[measure] > highest || lacking > movable.total[measure];
}

}  // namespace

std::optional<RackConflict> rack_conflict(const Problem& problem,
                                          const ByBroker<BrokerBands>& bands, Measure measure) {
  if (!problem.has_racks || problem.has_sites || follows_leader(measure) ||
      problem.pools.size() > 1)
    return std::nullopt;
  Loads least{};
  Loads most{};
  for (const PartitionInfo& partition : problem.partitions) {
    const bool compliant = partition.mobility == Mobility::kMovable &&
                           problem.options.rack_repair && partition.reduced_eligible == 0;
    add_replica(least, partition, problem.least_size(partition),
                compliant && partition.factor >= problem.eligible.live_racks);
    add_replica(most, partition, partition.size,
                compliant ? problem.eligible.rack_limit[partition.factor] : partition.factor);
  }
  ByRack<Band> racks(problem.eligible.rack_members.size(), {.low = 0, .high = 0});
  for (const BrokerIndex broker : problem.members) {
    const BrokerInfo& info = problem.brokers[broker];
    racks[info.rack].low += bands[broker][measure].low - info.other[measure];
    racks[info.rack].high += bands[broker][measure].high - info.other[measure];
  }
  for (const BrokerIndex broker : problem.members) {
    const Band& rack = racks[problem.brokers[broker].rack];
    if (least[measure] > rack.high) return RackConflict{broker, true, least[measure]};
    if (most[measure] < rack.low) return RackConflict{broker, false, most[measure]};
  }
  return std::nullopt;
}

MeasureSet out_of_reach(const SearchState& state) {
  const Problem& problem = state.problem();
  const bool totals_hold = problem.pools.size() == 1 || problem.racks_are_closed;
  const MovableLoad movable = movable_load(state);
  const ByBroker<BrokerBands> wider =
      bands_of(problem, state.placement().loads(), problem.options.tolerance + kMargin);
  MeasureSet found;
  for (const Measure measure : kBrokerMeasures) {
    if (state.score().outside(measure) == 0 || !(totals_hold || follows_leader(measure))) continue;
    found[measure] =
        is_out_of_reach(state, movable, measure) || rack_conflict(problem, wider, measure);
  }
  return found;
}

}  // namespace weir::balancer::planning
