#pragma once

#include <string>

#include "connectors/balancer/cluster/kafka_cluster_admin.h"
#include "connectors/balancer/execution/prepare.h"
#include "connectors/balancer/executor/deployment.h"
#include "connectors/balancer/executor/docket.h"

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

  // Stores the first ruling, unless there is one. It holds every plan if one has been lost.
  void ensure_ruling(const ExecutorDeployment& deployment);

  // Brings the docket's ruling and execution up to what the store shows.
  void read(Docket& docket) const;

  // Stores what `decide` makes of the docket, if anything, and returns whether it did.
  bool rule(Docket& docket, const std::function<std::optional<Ruling>(const Docket&)>& decide);

  // Holds a pending plan against the cluster, and gives its execution if it could begin. Otherwise
  // the docket says why not. That is stored if the plan was approved, or if the balancer cannot see
  // it for itself.
  std::optional<ExecutionPlan> inspect(Docket& docket, const Observation& seen);

  // Stores that the docket's plan is void, unless its fate is settled.
  void make_void(Docket& docket, const std::string& why);

 private:
  TargetCluster(const ExecutorDeployment& deployment, const PublishedPlan& plan,
                const ManagedCluster& managed);

  std::string id_;
  kafka::Cluster cluster_;
  std::shared_ptr<PersistedMap> store_;
  StoredRuling ruling_;
  ExecutionSettings settings_;
  Settings given_;
  ClusterFacts facts_;
};

}  // namespace weir::balancer
