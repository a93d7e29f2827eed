#include "connectors/balancer/planner/goal_search.h"

#include <algorithm>

#include "connectors/balancer/planner/anneal.h"
#include "connectors/balancer/planner/even_leaders.h"

namespace weir::balancer::planning {
namespace {

MeasureSet met_of(const SearchState& state, MeasureSet measures) {
  for (const Measure measure : state.problem().measures) {
    if (state.score().outside(measure) > 0) measures.reset(measure);
  }
  return measures;
}

}  // namespace

MeasureSet searched_measures(const Problem& problem) {
  MeasureSet all;
  for (const Measure measure : problem.measures) all.set(measure);
  return all.reset(kLogDirs);
}

Objective keeping_met_goals(const SearchState& state) {
  const MeasureSet all = searched_measures(state.problem());
  const MeasureSet met = met_of(state, all);
  return {.required = met, .desired = all & ~met};
}

bool GoalSearch::attempt(auto&& stage) {
  const SearchState::Mark mark = state_.mark();
  if (stage()) return true;
  state_.roll_back(mark);
  state_.refresh_bands();
  return false;
}

// Data first, since elections copy nothing and can nearly always follow.
bool GoalSearch::meet(MeasureSet goals, bool then_trim) {
  const auto is_part = [&](MeasureSet failed) { return (failed & ~goals).none(); };
  if (!state_.may_pile() && std::ranges::any_of(failed_, is_part)) return false;
  const Objective data{.required = goals & ~kLeadership};
  if (!search(state_, data) && !anneal(data)) return fail(data.required);
  if (then_trim) trim(state_, data);
  if (goals[kLargeTopics] && state_.placement().piled() > 0) even_out_leaders(state_);
  if (met_of(state_, goals) == goals) return true;
  Objective all{.required = goals, .may_copy = false};
  if (!search(state_, all) && !anneal(all)) {
    all.may_copy = true;
    // Single steps move far more data for leadership than annealing does, so they come last.
    if (!anneal(all) && !attempt([&] { return search(state_, all); })) return fail(goals);
  }
  if (then_trim) trim(state_, all);
  return true;
}

// A large cluster has single steps enough, unless its large topics are at their limits.
bool GoalSearch::anneal(const Objective& objective) {
  const Problem& problem = state_.problem();
  const bool suits =
      is_small(problem) || std::ranges::any_of(problem.large.all, &LargeTopic::major);
  return suits && !state_.may_pile() &&
         attempt([&] { return anneal_into_band(state_, objective); });
}

bool GoalSearch::fail(MeasureSet goals) {
  failed_.push_back(goals);
  return false;
}

}  // namespace weir::balancer::planning
