#include "connectors/balancer/planner/planner.h"

#include <algorithm>
#include <cmath>
#include <future>

#include "connectors/balancer/planner/bound.h"
#include "connectors/balancer/planner/entries.h"
#include "connectors/balancer/planner/explain.h"
#include "connectors/balancer/planner/pass.h"

namespace weir::balancer {
namespace {

using namespace planning;

// Each further pass must be worth its cost, so few are ever taken. This only bounds the time.
constexpr int kMostPasses = 32;

// Merging can undo a pass's gain: a replica that is sent back home keeps its old size there, and
// merged changes may find no order with room. The next pass usually makes up for it.
constexpr int kMostSetbacks = 6;

// Passes that undo each other never come to rest, so the search then starts again by another path.
// Only where one replica is much of a broker's load does that happen, so large clusters do without.
constexpr int kMostAttempts = 8;
constexpr std::int64_t kMostSlotsRetried = 20'000;

// A pass, if it is worth taking.
std::optional<Schedule> worthwhile_pass(const Problem& problem, const Standing& start,
                                        int attempt = 0) {
  if (is_settled(problem, start)) return std::nullopt;
  Schedule result = schedule(problem, start, run_pass(problem, start, attempt));
  if (is_settled(problem, result.standing) ||
      is_worth_it(problem, start, result.standing, cost_of(problem, result.layout))) {
    return result;
  }
  return std::nullopt;
}

// What a second run would add to the plan, merged with it. Nothing if that run would be empty.
std::optional<Schedule> extended(const Snapshot& snapshot, const Problem& problem,
                                 const Standing& start, const PlanOptions& options,
                                 const Schedule& plan) {
  if (is_settled(problem, plan.standing)) return std::nullopt;
  const Problem later =
      make_problem(apply_plan(snapshot, entries_of(snapshot, problem, plan)), options, snapshot);
  const std::optional<Schedule> more = worthwhile_pass(later, standing_of(later, later.start));
  if (!more) return std::nullopt;
  return schedule(problem, start, carry_over(problem, later, more->layout));
}

struct Ending {
  Schedule plan;
  bool at_rest = false;  // A second run would add nothing.
};

// Extends the plan until a pass is not worth taking. A second run then repeats that pass, and
// rejects it too.
Ending extend_fully(const Snapshot& snapshot, const Problem& problem, const Standing& start,
                    const PlanOptions& options, Schedule first) {
  Schedule current = std::move(first);
  std::optional<Schedule> best;  // Only while it is not the current one.
  for (int pass = 1, setbacks = 0; pass < kMostPasses && setbacks < kMostSetbacks; ++pass) {
    std::optional<Schedule> next = extended(snapshot, problem, start, options, current);
    if (!next) {
      if (best && !is_worth_it(problem, start, current.standing, 0)) break;
      return {std::move(current), true};
    }
    if (is_worth_it(problem, (best ? *best : current).standing, next->standing, 0)) {
      best.reset();
    } else {
      ++setbacks;
      if (!best) best = std::move(current);
    }
    current = std::move(*next);
  }
  return {std::move(best ? *best : current), false};
}

Schedule plan_to_a_standstill(const Snapshot& snapshot, const Problem& problem,
                              const Standing& start, const PlanOptions& options) {
  std::optional<Schedule> first = worthwhile_pass(problem, start);
  if (!first) return {.layout = problem.start, .standing = start};
  Ending usual = extend_fully(snapshot, problem, start, options, std::move(*first));
  if (usual.at_rest || std::ssize(problem.start.node) > kMostSlotsRetried)
    return std::move(usual.plan);
  for (int attempt = 1; attempt < kMostAttempts; ++attempt) {
    first = worthwhile_pass(problem, start, attempt);
    if (!first) continue;
    Ending other = extend_fully(snapshot, problem, start, options, std::move(*first));
    // Coming to rest is worth some penalty, but not a repair, a goal or relief for a full disk.
    if (other.at_rest &&
        !is_worth_it(problem, other.plan.standing, usual.plan.standing, kUnlimited))
      return std::move(other.plan);
  }
  return std::move(usual.plan);
}

std::optional<Schedule> cut_to_budget(const Problem& problem, const Standing& start,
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
  Schedule cut = schedule(problem, start, whole.layout, budget);
  return schedule(problem, start, settle_leaders(problem, std::move(cut.layout)));
}

Load load_of(const Problem& problem, const Broker& broker, const Loads& loads) {
  Load load{.replicas = std::llround(loads[kReplicas]), .leaders = std::llround(loads[kLeaders])};
  if (problem.has_sizes || (broker.capacity_bytes && broker.free_bytes)) {
    load.disk_bytes = std::llround(loads[kDisk]);
  }
  if (problem.has_bytes_in) load.network_in = loads[kNetworkIn];
  if (problem.has_bytes_out) load.network_out = loads[kNetworkOut];
  return load;
}

void summarize(Plan& plan, const Outcome& outcome, const Standing& start) {
  const Problem& problem = outcome.problem;
  const Schedule& result = outcome.result;
  for (const Change& change : result.changes) {
    plan.moves += change.moves;
    plan.bytes_moved += static_cast<std::int64_t>(change.bytes);
    plan.leader_changes += result.layout.leader[change.part] != problem.start.leader[change.part];
  }
  for (const Goal goal : *problem.options.goals) {
    const auto balance = [&](const Standing& standing) {
      const MeasureStanding& measure = standing.measures[measure_of(goal)];
      return Balance{std::ssize(measure.outside), measure.worst};
    };
    plan.goals.push_back({goal, balance(start), balance(result.standing)});
  }
  for (Node node = 0; node < std::ssize(outcome.snapshot.brokers); ++node) {
    const Broker& broker = outcome.snapshot.brokers[node];
    plan.brokers.push_back({broker.id, broker.rack, broker.alive, broker.capacity_bytes,
                            load_of(problem, broker, start.usage.nodes[node]),
                            load_of(problem, broker, result.standing.usage.nodes[node])});
  }
}

}  // namespace

Plan make_plan(const Snapshot& snapshot, const PlanOptions& options) {
  const Problem problem = make_problem(snapshot, options);
  // The bound does not depend on the search, so it uses a second core where there is one.
  std::future<double> bound = std::async([&] { return bytes_lower_bound(problem); });
  const Standing start = standing_of(problem, problem.start);
  const Schedule whole = plan_to_a_standstill(snapshot, problem, start, options);
  const std::optional<Schedule> cut = cut_to_budget(problem, start, whole);
  const Outcome outcome{snapshot, problem, cut ? *cut : whole, whole};

  Plan plan{.entries = entries_of(snapshot, problem, outcome.result),
            .cluster = snapshot.cluster,
            .options = problem.options,
            .unmet = unmet_duties(outcome),
            .warnings = warnings_for(outcome, options)};
  plan.id = plan_id(plan.entries);
  std::ranges::move(unmet_goals(outcome), std::back_inserter(plan.unmet));
  summarize(plan, outcome, start);
  if (plan.unmet.empty()) plan.bytes_lower_bound = std::llround(bound.get());
  return plan;
}

bool needs_plan(const Snapshot& snapshot, const PlanOptions& options, double trigger) {
  const Problem problem = make_problem(snapshot, options);
  return !is_settled(problem, standing_of(problem, problem.start, trigger));
}

}  // namespace weir::balancer
