#include "connectors/balancer/planner/pass.h"

#include <algorithm>

#include "connectors/balancer/planner/forced.h"
#include "connectors/balancer/planner/log_dirs.h"
#include "connectors/balancer/planner/reach.h"
#include "connectors/balancer/planner/removed_dirs.h"
#include "connectors/balancer/planner/search.h"

namespace weir::balancer::planning {
namespace {

// To meet a goal, a more important one that stays unmet may end this much worse than it began.
constexpr double kMaxWorsening = 1.1;

MeasureSet searched_measures(const Problem& problem) {
  MeasureSet all;
  for (const Measure measure : problem.measures) all.set(measure);
  return all.reset(kLogDirs);
}

MeasureSet met_of(const SearchState& state, MeasureSet measures) {
  for (const Measure measure : state.problem().measures) {
    if (state.score().outside(measure) > 0) measures.reset(measure);
  }
  return measures;
}

// Data first, since elections copy nothing and can nearly always follow.
bool meet(SearchState& state, MeasureSet goals, bool then_trim) {
  const Objective data{.required = goals & ~kLeadership};
  if (!search(state, data)) return false;
  if (then_trim) trim(state, data);
  const Objective by_elections{.required = goals, .may_copy = false};
  if (met_of(state, goals) == goals) return true;
  if (search(state, by_elections)) {
    if (then_trim) trim(state, by_elections);
    return true;
  }
  if (!search(state, {.required = goals})) return false;
  if (then_trim) trim(state, {.required = goals});
  return true;
}

class PrioritySearch {
 public:
  explicit PrioritySearch(SearchState& state)
      : state_(state), all_(searched_measures(state.problem())) {
    for (const Measure measure : state.problem().measures) {
      start_penalty_[measure] = state.score().plain(measure);
    }
  }

  // Keeps each goal that can be met along with those before it, and gets near the others.
  void by_priority(MeasureSet unreachable) {
    // One descent on all goals together makes a much cheaper start than one goal after another.
    if (unreachable.any()) search(state_, {.desired = all_, .one_round = true});
    Objective objective;
    for (const Measure measure : state_.problem().measures) {
      if (!all_[measure]) continue;
      (!unreachable[measure] && can_add(objective, measure) ? objective.required
                                                            : objective.desired)
          .set(measure);
    }
    objective.unreachable = (objective.desired & ~unreachable).none();
    approach(objective);
  }

  // Keeps the goals that are met now, and gets near the others.
  void from_here() {
    const MeasureSet met = met_of(state_, all_);
    approach({.required = met, .desired = all_ & ~met});
  }

 private:
  void approach(const Objective& objective) {
    search(state_, objective);
    trim(state_, objective);
  }

  [[nodiscard]] bool has_worsened(MeasureSet unmet) const {
    return std::ranges::any_of(state_.problem().measures, [&](Measure measure) {
      return unmet[measure] &&
             state_.score().plain(measure) > kMaxWorsening * start_penalty_[measure];
    });
  }

  bool can_add(const Objective& objective, Measure measure) {
    const Objective more{.required = MeasureSet(objective.required).set(measure),
                         .desired = objective.desired};
    const SearchState::Mark mark = state_.mark();
    if (meet(state_, more.required, false)) {
      if (start_penalty_[measure] == 0 || !has_worsened(objective.desired)) return true;
      search(state_, more);
      if (!has_worsened(objective.desired)) return true;
    }
    state_.roll_back(mark);
    state_.refresh_bands();
    return false;
  }

  SearchState& state_;
  const MeasureSet all_;
  PerMeasure<double> start_penalty_{};
};

Layout with_dirs(const Problem& problem, Layout layout) {
  place_in_dirs(problem, layout);
  return layout;
}

}  // namespace

Layout run_pass(const Problem& problem, const GoalStatus& start, int attempt) {
  SearchState state(problem, problem.start, start.usage);
  state.reseed(attempt);
  if (!start.unfinished.empty()) force_moves(state);
  if (problem.removes_dirs) spill_from_removed_dirs(state);
  force_leaders(state);
  if (problem.members.empty()) return std::move(state).release();
  state.score().track_topics();

  const SearchState::Mark forced = state.mark();
  PrioritySearch by_goal(state);
  const MeasureSet unreachable = out_of_reach(state);
  if (unreachable.none() && meet(state, searched_measures(problem), true)) {
    return with_dirs(problem, std::move(state).release());
  }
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

Layout rechoose_leaders(const Problem& problem, Layout layout) {
  const Usage usage = usage_of(problem, layout);
  SearchState state(problem, std::move(layout), usage);
  force_leaders(state);
  if (!problem.members.empty()) {
    state.score().track_topics();
    const Objective objective{.desired = searched_measures(problem) & kLeadership,
                              .may_copy = false};
    search(state, objective);
    trim(state, objective);
  }
  return std::move(state).release();
}

}  // namespace weir::balancer::planning
