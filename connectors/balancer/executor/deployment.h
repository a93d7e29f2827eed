#pragma once

#include <string>

#include "connectors/balancer/cluster/managed_cluster.h"
#include "connectors/balancer/executor/settings.h"
#include "weir/metrics.h"

namespace weir::balancer {

struct TopicAddress {
  kafka::Cluster cluster;
  std::string topic;
};

// One executor datastream with every name looked up. The references outlive its tasks.
struct ExecutorDeployment {
  Context& context;
  ManagedClusters& managed_clusters;
  std::string name;
  ExecutorSettings settings;
  TopicAddress plans;
  TopicAddress events;
  MetricScope scope;
};

}  // namespace weir::balancer
