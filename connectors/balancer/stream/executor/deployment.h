#pragma once

#include <string>

#include "connectors/balancer/stream/balancer/managed_cluster.h"
#include "connectors/balancer/stream/executor/settings.h"
#include "framework/api/metrics.h"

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
