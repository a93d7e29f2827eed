#include "connectors/balancer/publisher/publish_threshold.h"

#include <algorithm>
#include <cmath>

namespace weir::balancer {
namespace {

std::optional<double> load_on(const Load& load, Goal goal) {
  switch (goal) {
    case Goal::kDisk:
      return load.disk_bytes;
    case Goal::kReplicas:
      return load.replicas;
    case Goal::kLeaders:
      return load.leaders;
    case Goal::kCpu:
      return load.cpu_cores;
    default:
      if (const auto resource = resource_of(goal)) return load.rates[*resource];
      return std::nullopt;
  }
}

// The most that the plan changes one broker's load, as a fraction of the mean. None for a goal
// that is not about whole brokers.
std::optional<double> largest_shift(const Plan& plan, Goal goal) {
  double total = 0;
  double largest = 0;
  int brokers = 0;
  for (const BrokerLoads& loads : plan.brokers) {
    const auto before = load_on(loads.before, goal);
    const auto after = load_on(loads.after, goal);
    if (!loads.alive || !before || !after) continue;
    total += *before;
    largest = std::max(largest, std::abs(*after - *before));
    ++brokers;
  }
  return total > 0 ? std::optional(largest * brokers / total) : std::nullopt;
}

bool gains(const Plan& plan, const GoalOutcome& outcome, double trigger) {
  if (outcome.before.out_of_band == 0 || outcome.before.worst <= trigger) return false;
  if (outcome.after.out_of_band == 0) return true;
  const double noise = trigger - plan.options.tolerance;
  if (outcome.before.worst - outcome.after.worst > noise) return true;

  // The worst broker may be past help while others are not.
  const auto shift = largest_shift(plan, outcome.goal);
  return outcome.after.out_of_band < outcome.before.out_of_band && (!shift || *shift > noise);
}

bool forced(const PlanEntry& entry) { return std::ranges::count(kGoalNames, entry.reason) == 0; }

}  // namespace

bool passes_publish_threshold(const Plan& plan, double trigger) {
  if (plan.entries.empty()) return false;
  return std::ranges::any_of(plan.entries, forced) ||
         std::ranges::any_of(plan.goals,
                             [&](const GoalOutcome& goal) { return gains(plan, goal, trigger); });
}

Plan without_changes(Plan plan) {
  if (plan.entries.empty()) return plan;
  plan.entries.clear();
  plan.id = plan_id(plan.entries);
  plan.moves = plan.leader_changes = plan.bytes_moved = 0;
  plan.bytes_lower_bound.reset();
  for (GoalOutcome& goal : plan.goals) goal.after = goal.before;
  for (TopicOutcome& topic : plan.uneven_topics) topic.after = topic.before;
  for (BrokerLoads& loads : plan.brokers) loads.after = loads.before;
  return plan;
}

}  // namespace weir::balancer
