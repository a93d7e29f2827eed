#pragma once

#include <string>
#include <vector>

#include "connectors/balancer/model/plan.h"
#include "connectors/balancer/planner/schedule.h"

// Explains what a plan leaves undone.
namespace weir::balancer::planning {

struct Outcome {
  const Snapshot& snapshot;
  const Problem& problem;
  const Schedule& result;
  const Schedule& unbudgeted;  // The same as `result` unless a budget cut the plan short.
  double least_tolerance = 0;  // What the search aimed at, if the bands had no width.
};

// Removals, repairs, demotions and changes of replication factor that could not be made.
[[nodiscard]] std::vector<Unmet> unmet_forced_changes(const Outcome& outcome);

// Disks that stay above the limit, and goals that stay out of band.
[[nodiscard]] std::vector<Unmet> unmet_goals(const Outcome& outcome);

// The large topics that are furthest from even, before or after.
[[nodiscard]] std::vector<TopicOutcome> uneven_topics(const Outcome& outcome,
                                                      const GoalStatus& start);

// What the reader of the plan should know about its input.
[[nodiscard]] std::vector<std::string> warnings_for(const Outcome& outcome,
                                                    const PlanOptions& asked);

inline constexpr std::string_view kRoomHint =
    "Add disk space or brokers, shorten retention, or raise --max-disk.";
inline constexpr std::string_view kBudgetWhy = "The budget ends before the plan does.";
inline constexpr std::string_view kBudgetHint =
    "Plan again when this plan has run, or raise --max-bytes or --max-moves.";

}  // namespace weir::balancer::planning
