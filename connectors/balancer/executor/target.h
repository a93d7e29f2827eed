#pragma once

#include <string>

#include "connectors/balancer/cluster/kafka_cluster_admin.h"
#include "connectors/balancer/execution/prepare.h"
#include "connectors/balancer/executor/approval.h"
#include "connectors/balancer/executor/deployment.h"

namespace weir::balancer {

// What TargetCluster::inspect() must see.
[[nodiscard]] inline Scope inspection_scope(const PublishedPlan& plan) {
  return {.everything = true, .stated = plan.plan.options.stated};
}

// The cluster that a balancer's plans are for. Copies are independent, and each is for one thread.
class TargetCluster {
 public:
  // Finds it by the plan's cluster id, which may block. Throws if it is not configured.
  TargetCluster(const ExecutorDeployment& deployment, const PublishedPlan& plan);

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] const kafka::Cluster& cluster() const { return cluster_; }
  [[nodiscard]] const std::shared_ptr<PersistedMap>& store() const { return store_; }
  [[nodiscard]] const ClusterFacts& facts() const { return facts_; }

  // Stores the first decision, unless there is one. It holds every plan if one has been lost.
  void ensure_decision(const ExecutorDeployment& deployment);

  // Brings the context's decision and execution up to what the store shows.
  void read(ApprovalContext& approval) const;

  // Stores what `decide` makes of the context, if anything, and returns whether it did.
  bool store_decision(
      ApprovalContext& approval,
      const std::function<std::optional<PlanDecision>(const ApprovalContext&)>& decide);

  // Checks a pending plan against the cluster, and gives its execution if it could begin. Otherwise
  // the context says why not. That is stored if the plan was approved, or if the balancer cannot
  // see it for itself.
  std::optional<ExecutionPlan> inspect(ApprovalContext& approval, const Observation& seen);

  // Stores that the context's plan is void, unless it has begun or has a final decision.
  void make_void(ApprovalContext& approval, const std::string& why);

 private:
  TargetCluster(const ExecutorDeployment& deployment, const PublishedPlan& plan,
                const ManagedCluster& managed);

  std::string id_;
  kafka::Cluster cluster_;
  std::shared_ptr<PersistedMap> store_;
  StoredDecision decision_;
  ExecutionSettings settings_;
  Settings given_;
  ClusterFacts facts_;
};

}  // namespace weir::balancer
