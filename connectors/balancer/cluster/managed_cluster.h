#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "connectors/kafka/config/cluster.h"
#include "framework/api/mutex.h"
#include "weir/context.h"

namespace weir::balancer {

// The cluster that a stream of metrics describes.
struct ManagedCluster {
  std::shared_ptr<PersistedMap> store;    // Holds its marks and executions.
  std::optional<kafka::Cluster> cluster;  // None unless it is the source or a configured one.
  bool on_one_machine = false;            // All its brokers have one host name.
};

// Asks the cluster, and throws if it does not answer. Empty for one that does not tell.
[[nodiscard]] std::string ask_cluster_id(const kafka::Cluster& cluster);

// Finds managed clusters by their ids, and remembers them. Safe from any thread.
class ManagedClusters {
 public:
  explicit ManagedClusters(Context& context) : context_(context) {}

  // Asks the source cluster, then the configured ones; an id that none has belongs to the host's
  // own store. Throws if a cluster that might be the one does not answer, since a guess could
  // miss a mark.
  [[nodiscard]] ManagedCluster find(const std::string& cluster_id, const kafka::Cluster& source);

 private:
  [[nodiscard]] ManagedCluster search(const std::string& cluster_id, const kafka::Cluster& source);

  Context& context_;
  Mutex mutex_;
  // By id and source.
  std::map<std::pair<std::string, std::string>, ManagedCluster> found_ GUARDED_BY(mutex_);
};

}  // namespace weir::balancer
