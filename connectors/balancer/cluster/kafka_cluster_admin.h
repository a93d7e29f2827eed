#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "connectors/balancer/cluster/live_snapshot.h"
#include "connectors/balancer/execution/cluster_admin.h"
#include "connectors/kafka/admin/admin.h"
#include "weir/clock.h"

namespace weir::balancer {

// Corrections to every observation, which come after those of its scope.
struct ClusterFacts {
  std::function<void(Snapshot&)> apply;
  bool counts_logs = false;  // As a given capacity does. Every observation then needs all logs.
};

// The executor's view of a real cluster. One thread at a time, except for cancel().
class KafkaClusterAdmin final : public ClusterAdmin {
 public:
  // `may_act` is asked before each request that changes something.
  KafkaClusterAdmin(const kafka::Cluster& cluster, const Clock& clock,
                    std::function<bool()> may_act, ClusterFacts facts = {});

  Observation observe(const Scope& scope) override;
  Probe probe(const ProbeRequest& request) override;
  std::vector<Reply> change_settings(const std::vector<SettingChange>& changes) override;
  std::vector<Reply> reassign(const std::vector<ReplicaChange>& changes) override;
  std::vector<Reply> change_dirs(const std::vector<DirChange>& changes) override;
  std::vector<Reply> elect_preferred(const std::vector<PartitionName>& partitions) override;

  [[nodiscard]] Observation observe_all_throttles();  // And everything else.

  [[nodiscard]] kafka::Admin& kafka() { return admin_; }

  // Makes the running call and all later ones fail at once.
  void cancel() { admin_.cancel(); }

 private:
  void refresh_settings(const kafka::Metadata& metadata);
  void add_throttles(const Scope& scope, Observation& seen);

  // Sends one request, and gives the reply for each of its items.
  template <typename Item, typename Send>
  std::map<Item, Reply> send(const std::vector<Item>& items, Send request);

  kafka::Admin admin_;
  const Clock& clock_;
  std::function<bool()> may_act_;
  ClusterFacts facts_;
  std::vector<kafka::BrokerMetadata> brokers_;  // The live ones, as last seen.
  ClusterSettings settings_;
  Instant settings_expire_;
};

}  // namespace weir::balancer
