#include "connectors/balancer/planner/pass.h"

#include <algorithm>

#include "connectors/balancer/planner/even_leaders.h"
#include "connectors/balancer/planner/finish.h"
#include "connectors/balancer/planner/forced.h"
#include "connectors/balancer/planner/log_dirs.h"
#include "connectors/balancer/planner/priority_search.h"
#include "connectors/balancer/planner/reach.h"
#include "connectors/balancer/planner/removed_dirs.h"

namespace weir::balancer::planning {
namespace {

Layout with_dirs(const Problem& problem, Layout layout) {
  place_in_dirs(problem, layout);
  return layout;
}

}  // namespace

Layout run_pass(const Problem& problem, const GoalStatus& start, int attempt) {
  SearchState state(problem, problem.start, start);
  state.reseed(attempt);
  if (!start.unfinished.empty()) force_moves(state);
  if (problem.removes_dirs) spill_from_removed_dirs(state);
  force_leaders(state);
  if (problem.members.empty()) return std::move(state).release();
  state.score().track_topics();

  const SearchState::Mark forced = state.mark();
  PrioritySearch by_goal(state);
  const MeasureSet unreachable = out_of_reach(state);
  if (unreachable.none() && by_goal.meet_all())
    return with_dirs(problem, std::move(state).release());
  by_goal.by_priority(unreachable);
  Layout layout = with_dirs(problem, state.layout());
  const bool lost_a_goal = std::ranges::any_of(problem.measures, [&](Measure measure) {
    return start.measures[measure].met() && state.score().outside(measure) > 0;
  });
  if (!lost_a_goal ||
      is_improvement(problem, start, status_of(problem, layout), cost_of(problem, layout))) {
    return layout;
  }
  state.roll_back(forced);
  state.refresh_bands();
  by_goal.from_here();
  return with_dirs(problem, std::move(state).release());
}

Layout spread_leaders(const Problem& problem, const GoalStatus& start) {
  SearchState state(problem, problem.start, start);
  state.score().track_topics();
  spread_leaders(state, keeping_met_goals(state));
  return std::move(state).release();
}

Layout rechoose_leaders(const Problem& problem, Layout layout) {
  const GoalStatus status = status_of(problem, layout);
  SearchState state(problem, std::move(layout), status);
  force_leaders(state);
  if (!problem.members.empty()) {
    state.score().track_topics();
    const Objective objective{.desired = searched_measures(problem) & kLeadership,
                              .may_copy = false};
    if (status.piled > 0) even_out_leaders(state);
    search(state, objective);
    trim(state, objective);
  }
  return std::move(state).release();
}

}  // namespace weir::balancer::planning
