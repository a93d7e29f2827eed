#include "connectors/balancer/planner/planner.h"

#include <algorithm>
#include <cmath>
#include <future>

#include "connectors/balancer/planner/bound.h"
#include "connectors/balancer/planner/copied_bytes.h"
#include "connectors/balancer/planner/entries.h"
#include "connectors/balancer/planner/explain.h"
#include "connectors/balancer/planner/pass.h"
#include "connectors/balancer/planner/piles.h"
#include "connectors/balancer/planner/removed_dirs.h"

namespace weir::balancer {
namespace {

using namespace planning;

// Each further pass must justify its cost, so few are ever taken. This only bounds the time.
constexpr int kMaxPasses = 32;

// Merging can undo a pass's gain: a replica that is moved back keeps its old size there, and
// merged changes may find no order with room. The next pass usually makes up for it.
constexpr int kMaxRegressions = 6;

// Passes that undo each other never converge, so the search then starts again by another path.
// That happens only where one replica is much of a broker's load, so large clusters are not
// retried.
constexpr int kMaxAttempts = 8;
constexpr std::int64_t kMaxSlotsRetried = 20'000;

// An order may leave out half of an exchange, for lack of room or of budget. The other half is
// then left out too, if it piles up its topic.
Schedule schedule_without_piling(const Problem& problem, const GoalStatus& start, Layout target,
                                 const Budget& budget = {}) {
  Schedule result = schedule(problem, start, std::move(target), budget);
  if (!result.leaves_some_out) return result;
  while (result.status.piled > 0 && take_back_piles(problem, start.unfinished, result.layout))
    result = schedule(problem, start, std::move(result.layout));
  return result;
}

// A pass, if it is an improvement.
std::optional<Schedule> improving_pass(const Problem& problem, const GoalStatus& start,
                                       int attempt = 0) {
  const auto improving = [&](Layout layout) -> std::optional<Schedule> {
    Schedule result = schedule_without_piling(problem, start, std::move(layout));
    const bool completes = !is_complete(problem, start) && is_complete(problem, result.status);
    if (!completes &&
        !is_improvement(problem, start, result.status, cost_of(problem, result.layout)))
      return std::nullopt;
    return result;
  };
  std::optional<Schedule> result;
  if (!is_complete(problem, start)) result = improving(run_pass(problem, start, attempt));
  if (!result && start.uneven_leaders > 0) result = improving(spread_leaders(problem, start));
  return result;
}

// What a second run would add to the plan, merged with it. Nothing if that run would be empty.
std::optional<Schedule> extended(const Snapshot& snapshot, const Problem& problem,
                                 const GoalStatus& start, const PlanOptions& options,
                                 const Schedule& plan) {
  if (is_complete(problem, plan.status) && plan.status.uneven_leaders == 0 &&
      !has_cordoned_dirs(problem))
    return std::nullopt;
  const Problem later =
      make_problem(apply_plan(snapshot, entries_of(snapshot, problem, plan)), options, snapshot);
  const std::optional<Schedule> more = improving_pass(later, status_of(later, later.start));
  if (!more) return std::nullopt;
  return schedule_without_piling(problem, start, carry_over(problem, later, more->layout));
}

struct ExtendedPlan {
  Schedule plan;
  bool converged = false;  // A second run would add nothing.
};

// Extends the plan until a pass is no improvement. A second run then repeats that pass, and
// rejects it too.
ExtendedPlan extend_fully(const Snapshot& snapshot, const Problem& problem, const GoalStatus& start,
                          const PlanOptions& options, Schedule first) {
  Schedule current = std::move(first);
  std::optional<Schedule> best;  // Only while it is not the current one.
  for (int pass = 1, regressions = 0; pass < kMaxPasses && regressions < kMaxRegressions; ++pass) {
    std::optional<Schedule> next = extended(snapshot, problem, start, options, current);
    if (!next) {
      if (best && !is_improvement(problem, start, current.status, 0)) break;
      return {std::move(current), true};
    }
    if (is_improvement(problem, (best ? *best : current).status, next->status, 0)) {
      best.reset();
    } else {
      ++regressions;
      if (!best) best = std::move(current);
    }
    current = std::move(*next);
  }
  return {std::move(best ? *best : current), false};
}

Schedule plan_until_converged(const Snapshot& snapshot, const Problem& problem,
                              const GoalStatus& start, const PlanOptions& options) {
  std::optional<Schedule> first = improving_pass(problem, start);
  if (!first) return {.layout = problem.start, .status = start};
  ExtendedPlan usual = extend_fully(snapshot, problem, start, options, std::move(*first));
  if (usual.converged || std::ssize(problem.start.broker) > kMaxSlotsRetried)
    return std::move(usual.plan);
  for (int attempt = 1; attempt < kMaxAttempts; ++attempt) {
    first = improving_pass(problem, start, attempt);
    if (!first) continue;
    ExtendedPlan other = extend_fully(snapshot, problem, start, options, std::move(*first));
    // Converging may cost some penalty, but not a repair, a goal or relief for a full disk.
    if (other.converged &&
        !is_improvement(problem, other.plan.status, usual.plan.status, kUnlimited))
      return std::move(other.plan);
  }
  return std::move(usual.plan);
}

std::optional<Schedule> cut_to_budget(const Problem& problem, const GoalStatus& start,
                                      const Schedule& whole) {
  Budget budget;
  if (problem.options.max_bytes) budget.bytes = static_cast<double>(*problem.options.max_bytes);
  if (problem.options.max_moves) budget.moves = static_cast<double>(*problem.options.max_moves);
  Budget needed{0, 0};
  for (const Change& change : whole.changes) {
    needed.bytes += change.bytes;
    needed.moves += change.moves;
  }
  if (needed.bytes <= budget.bytes && needed.moves <= budget.moves) return std::nullopt;
  Schedule cut = schedule_without_piling(problem, start, whole.layout, budget);
  return schedule(problem, start, rechoose_leaders(problem, std::move(cut.layout)));
}

Load load_of(const Problem& problem, const Broker& described, const Loads& loads) {
  Load load{.replicas = std::llround(loads[kReplicas]), .leaders = std::llround(loads[kLeaders])};
  if (problem.has_sizes || (described.capacity_bytes && described.free_bytes)) {
    load.disk_bytes = std::llround(loads[kDisk]);
  }
  for (const ResourceId resource : kResourceIds) {
    if (problem.has_rates[resource]) load.rates[resource] = loads[measure_of(resource)];
  }
  if (problem.has_cpu) load.cpu_cores = loads[kCpu];
  return load;
}

void summarize(Plan& plan, const Outcome& outcome, const GoalStatus& start) {
  const Problem& problem = outcome.problem;
  const Schedule& result = outcome.result;
  for (const Change& change : result.changes) {
    plan.moves += change.moves;
    plan.bytes_moved += static_cast<std::int64_t>(change.bytes);
    plan.leader_changes +=
        result.layout.leader[change.partition] != problem.start.leader[change.partition];
  }
  for (const Goal goal : *problem.options.goals) {
    const auto balance = [&](const GoalStatus& status) {
      const MeasureStatus& measure = status.measures[measure_of(goal)];
      return Balance{std::ssize(measure.outside), measure.worst};
    };
    plan.goals.push_back({goal, balance(start), balance(result.status)});
  }
  for (const BrokerIndex broker : real_brokers(outcome.snapshot)) {
    const Broker& described = broker_of(outcome.snapshot, broker);
    std::optional<std::int64_t> capacity = described.capacity_bytes;
    if (capacity)
      capacity =
          std::llround(static_cast<double>(*capacity) * problem.brokers[broker].kept_capacity);
    plan.brokers.push_back({described.id, described.rack, described.alive, capacity,
                            load_of(problem, described, start.usage.brokers[broker]),
                            load_of(problem, described, result.status.usage.brokers[broker])});
    if (problem.has_cpu) plan.brokers.back().cpu_capacity_cores = described.cpu.capacity_cores;
  }
}

}  // namespace

Plan make_plan(const Snapshot& snapshot, const PlanOptions& options) {
  Problem problem = make_problem(snapshot, options);
  // The bound does not depend on the search, so it uses a second core where there is one.
  std::future<double> bound =
      std::async([&] { return bound_on_copies(problem, bytes_lower_bound(problem)); });
  GoalStatus start = status_of(problem, problem.start);
  Schedule whole = plan_until_converged(snapshot, problem, start, options);
  std::optional<Schedule> cut = cut_to_budget(problem, start, whole);
  const double least_tolerance = problem.least_tolerance;
  if (least_tolerance > 0) {
    // The result is judged by the bands that were asked for.
    bound.wait();
    problem.least_tolerance = 0;
    start = status_of(problem, problem.start);
    whole.status = status_of(problem, whole.layout);
    if (cut) cut->status = status_of(problem, cut->layout);
  }
  const Outcome outcome{snapshot, problem, cut ? *cut : whole, whole, least_tolerance};

  std::future<std::vector<std::string>> warnings =
      std::async(launch_for(problem), [&] { return warnings_for(outcome, options); });
  Plan plan{.entries = entries_of(snapshot, problem, outcome.result),
            .cluster = snapshot.cluster,
            .options = problem.options,
            .uneven_topics = uneven_topics(outcome, start),
            .unmet = unmet_forced_changes(outcome)};
  plan.options.remove_brokers = options.remove_brokers;  // Not those that only lose their disks.
  std::ranges::move(unmet_goals(outcome), std::back_inserter(plan.unmet));
  summarize(plan, outcome, start);
  plan.id = plan_id(plan.entries);
  plan.warnings = warnings.get();
  if (plan.unmet.empty()) plan.bytes_lower_bound = std::llround(bound.get());
  return plan;
}

bool needs_plan(const Snapshot& snapshot, const PlanOptions& options, double trigger) {
  const Problem problem = make_problem(snapshot, options);
  return !is_complete(problem, status_of(problem, problem.start, trigger));
}

}  // namespace weir::balancer
