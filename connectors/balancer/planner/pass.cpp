#include "connectors/balancer/planner/pass.h"

#include <algorithm>

#include "connectors/balancer/planner/forced.h"
#include "connectors/balancer/planner/log_dirs.h"
#include "connectors/balancer/planner/reach.h"
#include "connectors/balancer/planner/search.h"

namespace weir::balancer::planning {
namespace {

// To meet a goal, a more important one that stays unmet may end this much worse than it began.
constexpr double kSacrifice = 1.1;

MeasureSet searched_measures(const Problem& problem) {
  MeasureSet all;
  for (const Measure measure : problem.measures) all.set(measure);
  return all.reset(kLogDirs);
}

MeasureSet met_of(const Workspace& space, MeasureSet measures) {
  for (const Measure measure : space.problem().measures) {
    if (space.score().outside(measure) > 0) measures.reset(measure);
  }
  return measures;
}

// Data first, since leadership is free and can nearly always be settled afterwards.
bool meet(Workspace& space, MeasureSet goals, bool thrifty) {
  const Aim data{.required = goals & ~kLeadership};
  if (!search(space, data)) return false;
  if (thrifty) trim(space, data);
  const Aim by_elections{.required = goals, .may_copy = false};
  if (met_of(space, goals) == goals) return true;
  if (search(space, by_elections)) {
    if (thrifty) trim(space, by_elections);
    return true;
  }
  if (!search(space, {.required = goals})) return false;
  if (thrifty) trim(space, {.required = goals});
  return true;
}

class Compromise {
 public:
  explicit Compromise(Workspace& space) : space_(space), all_(searched_measures(space.problem())) {
    for (const Measure measure : space.problem().measures) {
      start_penalty_[measure] = space.score().plain(measure);
    }
  }

  // Keeps each goal that can be met along with those before it, and gets near the others.
  void by_priority(MeasureSet hopeless) {
    // One descent on all goals together makes a much cheaper start than one goal after another.
    if (hopeless.any()) search(space_, {.desired = all_, .one_round = true});
    Aim aim;
    for (const Measure measure : space_.problem().measures) {
      if (!all_[measure]) continue;
      (!hopeless[measure] && can_add(aim, measure) ? aim.required : aim.desired).set(measure);
    }
    aim.in_vain = (aim.desired & ~hopeless).none();
    approach(aim);
  }

  // Keeps the goals that are met now, and gets near the others.
  void from_here() {
    const MeasureSet met = met_of(space_, all_);
    approach({.required = met, .desired = all_ & ~met});
  }

 private:
  void approach(const Aim& aim) {
    search(space_, aim);
    trim(space_, aim);
  }

  [[nodiscard]] bool is_sacrificed(MeasureSet unmet) const {
    return std::ranges::any_of(space_.problem().measures, [&](Measure measure) {
      return unmet[measure] && space_.score().plain(measure) > kSacrifice * start_penalty_[measure];
    });
  }

  bool can_add(const Aim& aim, Measure measure) {
    const Aim more{.required = MeasureSet(aim.required).set(measure), .desired = aim.desired};
    const Workspace::Mark mark = space_.mark();
    if (meet(space_, more.required, false)) {
      if (start_penalty_[measure] == 0 || !is_sacrificed(aim.desired)) return true;
      search(space_, more);
      if (!is_sacrificed(aim.desired)) return true;
    }
    space_.roll_back(mark);
    space_.refresh_bands();
    return false;
  }

  Workspace& space_;
  const MeasureSet all_;
  PerMeasure<double> start_penalty_{};
};

Layout with_dirs(const Problem& problem, Layout layout) {
  place_in_dirs(problem, layout);
  return layout;
}

}  // namespace

Layout run_pass(const Problem& problem, const Standing& start, int attempt) {
  Workspace space(problem, problem.start, start.usage);
  space.vary(attempt);
  if (!start.unfinished.empty()) force_moves(space);
  force_leaders(space);
  if (problem.members.empty()) return std::move(space).release();
  space.score().track_topics();

  const Workspace::Mark forced = space.mark();
  Compromise compromise(space);
  const MeasureSet hopeless = out_of_reach(space);
  if (hopeless.none() && meet(space, searched_measures(problem), true)) {
    return with_dirs(problem, std::move(space).release());
  }
  compromise.by_priority(hopeless);
  Layout layout = with_dirs(problem, space.layout());
  const bool lost_a_goal = std::ranges::any_of(problem.measures, [&](Measure measure) {
    return start.measures[measure].met() && space.score().outside(measure) > 0;
  });
  if (!lost_a_goal ||
      is_worth_it(problem, start, standing_of(problem, layout), cost_of(problem, layout))) {
    return layout;
  }
  space.roll_back(forced);
  space.refresh_bands();
  compromise.from_here();
  return with_dirs(problem, std::move(space).release());
}

Layout settle_leaders(const Problem& problem, Layout layout) {
  const Usage usage = usage_of(problem, layout);
  Workspace space(problem, std::move(layout), usage);
  force_leaders(space);
  if (!problem.members.empty()) {
    space.score().track_topics();
    const Aim aim{.desired = searched_measures(problem) & kLeadership, .may_copy = false};
    search(space, aim);
    trim(space, aim);
  }
  return std::move(space).release();
}

}  // namespace weir::balancer::planning
