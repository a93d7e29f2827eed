#include "connectors/balancer/executor/target.h"

#include <fmt/format.h>

#include "config/text.h"
#include "connectors/balancer/execution/journal.h"
#include "connectors/balancer/executor/executor_record.h"
#include "connectors/balancer/formats/plan_keys.h"
#include "connectors/balancer/state/planning_input.h"
#include "connectors/balancer/state/stalled_run.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

ManagedCluster find_cluster(const ExecutorDeployment& deployment, const PublishedPlan& plan) {
  ManagedCluster managed =
      deployment.managed_clusters.find(plan.plan.cluster, deployment.plans.cluster);
  if (managed.cluster) return managed;
  throw std::runtime_error(
      fmt::format("plan {} is for cluster {}, and neither the plan topic's cluster nor a "
                  "configured one has that id. Add it as cluster.<name>.bootstrap.servers",
                  plan.publication.sequence, json_quote(plan.plan.cluster)));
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
      ruling_(store_, id_, deployment.plans.topic, plan.publication.datastream),
      settings_(deployment.settings.execution),
      given_(deployment.settings.given),
      facts_(facts_of(deployment.settings.given, managed.on_one_machine)) {}

void TargetCluster::ensure_ruling(const ExecutorDeployment& deployment) {
  ExecutorRecord record(deployment);
  const bool lost = record.expects_ruling(ruling_.key());
  store_->sync();
  ruling_.change([&](const std::optional<Ruling>& current) -> std::optional<Ruling> {
    if (current) return std::nullopt;
    return first_ruling(lost, deployment.context.clock().epoch_ms());
  });
  record.note_ruling(ruling_.key());
}

void TargetCluster::read(Docket& docket) const {
  docket.stored = ruling_.read();
  docket.execution = read_progress(*store_, id_);
}

bool TargetCluster::rule(Docket& docket,
                         const std::function<std::optional<Ruling>(const Docket&)>& decide) {
  const bool stored = ruling_.change([&](const std::optional<Ruling>& current) {
    docket.stored = current;
    docket.execution = read_progress(*store_, id_);
    return decide(docket);
  });
  read(docket);
  return stored;
}

std::optional<ExecutionPlan> TargetCluster::inspect(Docket& docket, const Observation& seen) {
  const PublishedPlan& plan = *docket.plan;
  read(docket);  // An execution may have begun during the look.
  if (!judge(docket).pending) return std::nullopt;
  docket.objection.clear();
  if (making_way(docket)) return std::nullopt;  // Lists are on their way back.
  std::optional<Snapshot> after_cancel;
  if (docket.cluster_busy() && !healed_by(plan).empty()) {
    const std::optional<Execution> execution = read_execution(*store_, id_);
    if (execution) after_cancel = as_if_cancelled(seen.snapshot, *execution);
  }
  const auto objection = [&] {
    return find_objection(plan, after_cancel ? *after_cancel : seen.snapshot,
                          read_marks(*store_, id_, docket.now_ms));
  };
  const PlanState unopposed = judge(docket).state;
  docket.objection = objection();

  // An objection may pass, as between two restarts, and the plan must not then start by itself.
  const bool cleared_to_run = unopposed == PlanState::kApproved || unopposed == PlanState::kRunning;
  if (cleared_to_run && !docket.objection.empty()) {
    store_->sync();  // The balancer may have seen a mark that has yet to show here.
    docket.objection = objection();
    if (!docket.objection.empty()) make_void(docket, docket.objection);
  }
  if (docket.cluster_busy() || judge(docket).state == PlanState::kVoid) return std::nullopt;
  try {
    Prepared prepared = prepare_execution(seen, plan.plan, settings_, docket.now_ms);
    if (prepared.breaches.empty()) {
      prepared.plan.label = label_for(plan, docket.now_ms);
      prepared.plan.stated = override_stated_facts(std::move(prepared.plan.stated), given_);
      return std::move(prepared.plan);
    }
    make_void(docket, "it fails verification: " + describe(prepared.breaches.front()));
  } catch (const InputError& error) {
    make_void(docket, fmt::format("it cannot be verified: {}", error.what()));
  }
  return std::nullopt;
}

void TargetCluster::make_void(Docket& docket, const std::string& why) {
  rule(docket, [&](const Docket& now) { return invalidate(now, why); });
}

}  // namespace weir::balancer
