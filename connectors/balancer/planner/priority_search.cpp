#include "connectors/balancer/planner/priority_search.h"

#include <algorithm>

#include "connectors/balancer/planner/finish.h"

namespace weir::balancer::planning {
namespace {

// To meet a goal, a more important one that stays unmet may end this much worse than it began.
constexpr double kMaxWorsening = 1.1;

}  // namespace

PrioritySearch::PrioritySearch(SearchState& state)
    : state_(state), goals_(state), all_(searched_measures(state.problem())) {
  for (const Measure measure : state.problem().measures) {
    start_penalty_[measure] = state.score().plain(measure);
  }
}

bool PrioritySearch::meet_all() {
  if (!goals_.meet(all_, true)) return false;
  finish(state_, {.required = all_});
  return true;
}

void PrioritySearch::by_priority(MeasureSet unreachable) {
  // One descent on all goals together makes a much cheaper start than one goal after another.
  if (unreachable.any()) search(state_, {.desired = all_, .one_round = true});
  Objective objective;
  for (const Measure measure : state_.problem().measures) {
    if (!all_[measure]) continue;
    // Piles that an earlier goal needed stay, although they could be undone at its expense.
    const bool given_up = unreachable[measure] || (measure == kLargeTopics && has_piled_);
    const bool met = !given_up && can_add(objective, measure);
    if (!met && measure == kDiskLimit) relieve_by_piling();
    (met ? objective.required : objective.desired).set(measure);
  }
  objective.unreachable = (objective.desired & ~unreachable).none();
  approach(objective);
}

void PrioritySearch::approach(const Objective& objective) {
  search(state_, objective);
  trim(state_, objective);
  finish(state_, objective);
}

bool PrioritySearch::has_worsened(MeasureSet unmet) const {
  return std::ranges::any_of(state_.problem().measures, [&](Measure measure) {
    return unmet[measure] &&
           state_.score().plain(measure) > kMaxWorsening * start_penalty_[measure];
  });
}

// What comes before `large-topics`, such as relief for a full disk, may pile a topic up.
bool PrioritySearch::meet_by_piling(MeasureSet goals, Measure measure) {
  if (state_.problem().large.all.empty() || !state_.problem().precedes(measure, kLargeTopics))
    return false;
  state_.allow_piling(true);
  const bool met = goals_.meet(goals, false);
  state_.allow_piling(false);
  return met;
}

void PrioritySearch::relieve_by_piling() {
  if (state_.problem().large.all.empty()) return;
  const Objective relief{.desired = MeasureSet().set(kDiskLimit), .one_round = true};
  search(state_, relief);
  const int piled = state_.placement().piled();
  state_.allow_piling(true);
  search(state_, relief);
  state_.allow_piling(false);
  has_piled_ = state_.placement().piled() > piled;
}

bool PrioritySearch::can_add(const Objective& objective, Measure measure) {
  const Objective more{.required = MeasureSet(objective.required).set(measure),
                       .desired = objective.desired};
  const SearchState::Mark mark = state_.mark();
  if (goals_.meet(more.required, false) || meet_by_piling(more.required, measure)) {
    if (start_penalty_[measure] == 0 || !has_worsened(objective.desired)) return true;
    search(state_, more);
    if (!has_worsened(objective.desired)) return true;
  }
  state_.roll_back(mark);
  state_.refresh_bands();
  return false;
}

}  // namespace weir::balancer::planning
