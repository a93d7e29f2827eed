#include "connectors/balancer/planner/pass.h"

#include <algorithm>

#include "connectors/balancer/planner/anneal.h"
#include "connectors/balancer/planner/bound.h"
#include "connectors/balancer/planner/even_leaders.h"
#include "connectors/balancer/planner/forced.h"
#include "connectors/balancer/planner/log_dirs.h"
#include "connectors/balancer/planner/reach.h"
#include "connectors/balancer/planner/removed_dirs.h"
#include "connectors/balancer/planner/search.h"

namespace weir::balancer::planning {
namespace {

// To meet a goal, a more important one that stays unmet may end this much worse than it began.
constexpr double kMaxWorsening = 1.1;

// Annealing is not worth its time on a plan that moves no more than this, against the bound.
constexpr double kNearBound = 1.005;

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

// Brings sets of goals into band, by the cheapest means that works.
class GoalSearch {
 public:
  explicit GoalSearch(SearchState& state) : state_(state) {}

  // Data first, since elections copy nothing and can nearly always follow.
  bool meet(MeasureSet goals, bool then_trim) {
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

 private:
  bool attempt(auto&& stage) {
    const SearchState::Mark mark = state_.mark();
    if (stage()) return true;
    state_.roll_back(mark);
    state_.refresh_bands();
    return false;
  }

  // A large cluster has single steps enough, unless its large topics are at their limits.
  bool anneal(const Objective& objective) {
    const Problem& problem = state_.problem();
    const bool suits =
        is_small(problem) || std::ranges::any_of(problem.large.all, &LargeTopic::major);
    return suits && !state_.may_pile() &&
           attempt([&] { return anneal_into_band(state_, objective); });
  }

  bool fail(MeasureSet goals) {
    failed_.push_back(goals);
    return false;
  }

  SearchState& state_;
  std::vector<MeasureSet> failed_;
};

// Spreads the leaders of the major topics as far as the objective allows. It copies nothing.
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
  if (is_small(problem)) anneal_for_cost(state, objective);
}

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

// Once it is known which goals can be met: lowers the cost, and spreads the leaders.
void finish(SearchState& state, const Objective& objective) {
  if (is_small(state.problem()) &&
      (objective.desired.any() || !is_near_bound(state) || has_uneven_moves(state))) {
    anneal_for_cost(state, objective);
    trim(state, objective);
  }
  spread_leaders(state, objective);
}

Layout with_dirs(const Problem& problem, Layout layout) {
  place_in_dirs(problem, layout);
  return layout;
}

Objective keeping_met_goals(const SearchState& state) {
  const MeasureSet all = searched_measures(state.problem());
  const MeasureSet met = met_of(state, all);
  return {.required = met, .desired = all & ~met};
}

class PrioritySearch {
 public:
  explicit PrioritySearch(SearchState& state)
      : state_(state), goals_(state), all_(searched_measures(state.problem())) {
    for (const Measure measure : state.problem().measures) {
      start_penalty_[measure] = state.score().plain(measure);
    }
  }

  bool meet_all() {
    if (!goals_.meet(all_, true)) return false;
    finish(state_, {.required = all_});
    return true;
  }

  // Keeps each goal that can be met along with those before it, and gets near the others.
  void by_priority(MeasureSet unreachable) {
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

  // Keeps the goals that are met now, and gets near the others.
  void from_here() { approach(keeping_met_goals(state_)); }

 private:
  void approach(const Objective& objective) {
    search(state_, objective);
    trim(state_, objective);
    finish(state_, objective);
  }

  [[nodiscard]] bool has_worsened(MeasureSet unmet) const {
    return std::ranges::any_of(state_.problem().measures, [&](Measure measure) {
      return unmet[measure] &&
             state_.score().plain(measure) > kMaxWorsening * start_penalty_[measure];
    });
  }

  // What comes before `large-topics`, such as relief for a full disk, may pile a topic up.
  bool meet_by_piling(MeasureSet goals, Measure measure) {
    if (state_.problem().large.all.empty() || !state_.problem().precedes(measure, kLargeTopics))
      return false;
    state_.allow_piling(true);
    const bool met = goals_.meet(goals, false);
    state_.allow_piling(false);
    return met;
  }

  void relieve_by_piling() {
    if (state_.problem().large.all.empty()) return;
    const Objective relief{.desired = MeasureSet().set(kDiskLimit), .one_round = true};
    search(state_, relief);
    const int piled = state_.placement().piled();
    state_.allow_piling(true);
    search(state_, relief);
    state_.allow_piling(false);
    has_piled_ = state_.placement().piled() > piled;
  }

  bool can_add(const Objective& objective, Measure measure) {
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

  SearchState& state_;
  GoalSearch goals_;
  const MeasureSet all_;
  PerMeasure<double> start_penalty_{};
  bool has_piled_ = false;
};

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
