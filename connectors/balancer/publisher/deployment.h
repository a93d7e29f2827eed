#pragma once

#include <string>
#include <vector>

#include "connectors/balancer/cluster/managed_cluster.h"
#include "connectors/balancer/cluster/plan_topic.h"
#include "connectors/balancer/publisher/settings.h"
#include "connectors/balancer/state/plan_journal.h"
#include "weir/metrics.h"
#include "weir/serde.h"

namespace weir::balancer {

// One balancer datastream with every name looked up. The references outlive its tasks.
struct Deployment {
  Context& context;
  ManagedClusters& managed_clusters;
  const SampleSerde& serde;
  BalancerSettings settings;
  kafka::Cluster source;
  std::string source_topic;
  PlanTopicAddress destination;
  MetricScope scope;

  [[nodiscard]] const std::string& name() const { return destination.datastream; }

  [[nodiscard]] std::vector<std::string> own_topics() const {
    return {source_topic, destination.topic};
  }

  [[nodiscard]] PlanJournal open_journal() const {
    return {context.store("", StoreAccess::kReadWrite), context.cluster_name(), name(),
            destination.topic};
  }

  [[nodiscard]] ManagedCluster managed_cluster(const std::string& cluster_id) const {
    return managed_clusters.find(cluster_id, source);
  }
};

}  // namespace weir::balancer
