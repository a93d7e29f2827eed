#include "connectors/balancer/planner/finish.h"

#include <algorithm>

#include "connectors/balancer/planner/anneal.h"
#include "connectors/balancer/planner/bound.h"
#include "connectors/balancer/planner/even_leaders.h"
#include "connectors/balancer/planner/spare_elections.h"

namespace weir::balancer::planning {
namespace {

// Annealing is not worth its time on a plan that moves no more than this, against the bound.
constexpr double kNearBound = 1.005;

bool is_near_bound(const SearchState& state) {
  const Problem& problem = state.problem();
  double bytes = 0;
  for (const PartitionInfo& partition : problem.partitions) {
    for (const SlotIndex slot : partition.slots()) {
      const BrokerIndex broker = state.layout().broker[slot];
      if (broker != kNone && broker != problem.start.broker[slot]) bytes += partition.size;
    }
  }
  return bytes <= kNearBound * bytes_lower_bound(problem);
}

// Whether other moves than the planned ones might spread a major topic further.
bool has_uneven_moves(const SearchState& state) {
  const Problem& problem = state.problem();
  const auto has_arrivals = [&](BrokerIndex broker) {
    return !state.placement().group(broker, kArrived).empty();
  };
  return std::ranges::any_of(problem.members, has_arrivals) &&
         std::ranges::any_of(piles_of(problem, state.layout()), [&](const Pile& pile) {
           return !pile.of_leaders && problem.large.all[pile.topic].major;
         });
}

}  // namespace

void spread_leaders(SearchState& state, Objective objective) {
  const Problem& problem = state.problem();
  if (problem.large.all.empty() || !problem.wants(kLeaders)) return;
  objective.may_copy = false;
  const Rating before = rate(state, objective);
  const SearchState::Mark mark = state.mark();
  even_out_leaders(state);
  if (state.mark() != mark && (search(state, objective) || anneal_into_band(state, objective)))
    trim(state, objective);
  if (before.beats(rate(state, objective))) state.roll_back(mark);
  state.refresh_bands();
  if (!is_small(problem)) return;
  anneal_for_cost(state, objective);
  take_back_elections(state, objective);
}

void finish(SearchState& state, const Objective& objective) {
  if (is_small(state.problem()) &&
      (objective.desired.any() || !is_near_bound(state) || has_uneven_moves(state))) {
    anneal_for_cost(state, objective);
    trim(state, objective);
  }
  spread_leaders(state, objective);
}

}  // namespace weir::balancer::planning
