#include "connectors/balancer/commands/apply_ending.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "config/masking.h"
#include "connectors/balancer/commands/cluster_input.h"
#include "connectors/balancer/execution/lost_throttles.h"

namespace weir::balancer {

// The broker that answers may not have learnt of the last change yet.
std::vector<UnmetIntent> find_unmet_intent(AppliedCluster& cluster, const ExecutionPlan& plan) {
  if (plan.remove_brokers.empty() && plan.emptied_brokers.empty() && plan.demote_brokers.empty() &&
      plan.remove_dirs.empty() && plan.pins.empty()) {
    return {};
  }
  const ExecutorTiming timing;
  const Clock& clock = cluster.invocation.context().clock();
  const Instant deadline = clock.now() + timing.confirmation;
  for (;;) {
    const Observation seen = cluster.observe();
    std::vector<UnmetIntent> unmet = unmet_intent(plan, seen.snapshot, seen.future_logs);
    if (unmet.empty() || clock.now() >= deadline) return unmet;
    std::this_thread::sleep_for(timing.poll);
  }
}

// A broker that is down and holds no replica has left the cluster. Its rates are remembered in case
// it returns, but must not fail every later run.
bool leaves_throttles(AppliedCluster& cluster, const Execution& execution) {
  const BrokerList left = brokers_with_rates_left(execution);
  if (left.empty()) return false;
  const Snapshot snapshot = cluster.observe().snapshot;
  return std::ranges::any_of(left,
                             [&](BrokerId id) { return snapshot.find_broker(id) != nullptr; });
}

ExitStatus report_end(AppliedCluster& cluster, PersistedMap& store, const ExecutionLabel& label) {
  ExecutionStatus status = cluster.status(store);
  const Execution& execution = status.execution.value();
  const Progress& progress = execution.progress;
  if (progress.label.id != label.id) {
    throw std::runtime_error(fmt::format(
        "plan {} has ended, but another has begun since. To check the first, apply it again later.",
        label.plan_id));
  }
  const bool done = progress.state == RunState::kDone;
  try {
    if (done) status.unmet = find_unmet_intent(cluster, execution.plan);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format(
        "the moves have ended, but their result cannot be checked: {}\nTo check it, run:\n  {}",
        error.what(), apply_command_line(cluster.invocation.flags(), "--resume")));
  }
  cluster.print_status(status);
  if (leaves_throttles(cluster, execution)) return ExitStatus::kFailed;
  const bool whole = done && progress.skipped == 0 && status.unmet->empty();
  return whole ? ExitStatus::kDone : ExitStatus::kAnswerIsNo;
}

bool remove_lost_throttles(AppliedCluster& cluster, const LostThrottles& lost) {
  ApplySession session(cluster);
  session.take_lease();
  bool removed = false;
  session.interruptibly([&] { removed = session.cluster_executor().remove_lost_throttles(); });
  session.cluster_executor().release();
  ExecutionStatus status = cluster.status(session.store());
  if (!removed) status.lost = lost;
  if (removed) {
    cluster.print(fmt::format(
        "A run of which weir has no record had left throttles on {}. They are removed.\n",
        printable(executing::describe(lost))));
  }
  if (!removed || cluster.invocation.flags().boolean(kJsonFlag)) cluster.print_status(status);
  return removed;
}

}  // namespace weir::balancer
