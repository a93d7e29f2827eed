#include "connectors/balancer/executor/target.h"

#include <fmt/format.h>

#include "connectors/balancer/cluster/common_volume.h"
#include "connectors/balancer/executor/executor_record.h"
#include "connectors/balancer/formats/plan_keys.h"
#include "connectors/balancer/state/execution_journal.h"
#include "connectors/balancer/state/pins.h"
#include "connectors/balancer/state/roll_journal.h"
#include "connectors/balancer/state/stalled_run.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

ManagedCluster find_cluster(const ExecutorDeployment& deployment, const PublishedPlan& plan) {
  ManagedCluster managed =
      deployment.managed_clusters.find(plan.plan.cluster, deployment.plans.cluster);
  if (managed.cluster) return managed;
  throw std::runtime_error(
      fmt::format("plan {} is for cluster {:?}, and neither the plan topic's cluster nor a "
                  "configured one has that id. Add it as cluster.<name>.bootstrap.servers",
                  plan.publication.sequence, plan.plan.cluster));
}

// The balancer's own corrections, without which the two would disagree about room.
ClusterFacts facts_of(const Settings& given, bool on_one_machine) {
  const auto apply = [given, on_one_machine](Snapshot& snapshot) {
    const auto share = on_one_machine ? share_of_common_volume(snapshot) : std::nullopt;
    if (share) assume_capacity(snapshot, *share);
    apply_cluster_facts(given, snapshot);
  };
  return {apply, on_one_machine || gives_capacity(given)};
}

}  // namespace

TargetCluster::TargetCluster(const ExecutorDeployment& deployment, const PublishedPlan& plan)
    : TargetCluster(deployment, plan, find_cluster(deployment, plan)) {}

TargetCluster::TargetCluster(const ExecutorDeployment& deployment, const PublishedPlan& plan,
                             const ManagedCluster& managed)
    : id_(plan.plan.cluster),
      cluster_(managed.cluster.value()),
      store_(managed.store),
      decision_(store_, id_, deployment.plans.topic, plan.publication.datastream),
      settings_(deployment.settings.execution),
      given_(deployment.settings.given),
      facts_(facts_of(deployment.settings.given, managed.on_one_machine)) {}

void TargetCluster::ensure_decision(const ExecutorDeployment& deployment) {
  ExecutorRecord record(deployment);
  const bool lost = record.expects_decision(decision_.key());
  store_->sync();
  decision_.change([&](const std::optional<PlanDecision>& current) -> std::optional<PlanDecision> {
    if (current) return std::nullopt;
    return first_decision(lost, deployment.context.clock().epoch_ms());
  });
  record.note_decision(decision_.key());
}

void TargetCluster::read(ApprovalContext& approval) const {
  approval.stored = decision_.read();
  approval.execution = read_progress(*store_, id_);
  approval.roll = roll_in_the_way(*store_, id_, approval.now_ms);
}

bool TargetCluster::store_decision(
    ApprovalContext& approval,
    const std::function<std::optional<PlanDecision>(const ApprovalContext&)>& decide) {
  const bool stored = decision_.change([&](const std::optional<PlanDecision>& current) {
    approval.stored = current;
    approval.execution = read_progress(*store_, id_);
    return decide(approval);
  });
  read(approval);
  return stored;
}

std::optional<ExecutionPlan> TargetCluster::inspect(ApprovalContext& approval,
                                                    const Observation& seen) {
  const PublishedPlan& plan = *approval.plan;
  read(approval);  // An execution may have begun during the observation.
  if (!plan_status(approval).pending) return std::nullopt;
  approval.invalid_reason.clear();
  approval.bytes = bytes_to_copy(plan.plan, seen.snapshot);
  if (cancelling_stalled_run(approval)) return std::nullopt;  // Lists are on their way back.
  std::optional<Snapshot> after_cancel;
  if (approval.cluster_busy() && !healed_by(plan).empty()) {
    const std::optional<Execution> execution = read_execution(*store_, id_);
    if (execution) after_cancel = as_if_cancelled(seen.snapshot, *execution);
  }
  const auto invalid_reason = [&] {
    return why_invalid(plan, after_cancel ? *after_cancel : seen.snapshot,
                       read_marks(*store_, id_, approval.now_ms), read_pins(*store_, id_));
  };
  const PlanStatus unopposed = plan_status(approval);
  approval.invalid_reason = invalid_reason();

  // The cause may pass, as between two restarts, and the plan must not then start by itself.
  const bool cleared_to_run = unopposed.state == PlanState::kApproved ||
                              unopposed.state == PlanState::kRunning || unopposed.deferred;
  if (cleared_to_run && !approval.invalid_reason.empty()) {
    store_->sync();  // The balancer may have seen a mark that has yet to show here.
    approval.invalid_reason = invalid_reason();
    if (!approval.invalid_reason.empty()) make_void(approval, approval.invalid_reason);
  }
  if (!approval.roll.empty()) return std::nullopt;
  if (approval.cluster_busy() || plan_status(approval).state == PlanState::kVoid)
    return std::nullopt;
  try {
    Prepared prepared = prepare_execution(seen, plan.plan, settings_, approval.now_ms);
    if (prepared.breaches.empty()) {
      prepared.plan.label = label_for(plan, approval.now_ms);
      prepared.plan.stated = override_stated_facts(std::move(prepared.plan.stated), given_);
      return std::move(prepared.plan);
    }
    make_void(approval, "it fails verification: " + describe(prepared.breaches.front()));
  } catch (const InputError& error) {
    make_void(approval, fmt::format("it cannot be verified: {}", error.what()));
  }
  return std::nullopt;
}

void TargetCluster::make_void(ApprovalContext& approval, const std::string& why) {
  store_decision(approval, [&](const ApprovalContext& now) { return invalidate(now, why); });
}

}  // namespace weir::balancer
