#pragma once

#include <functional>

#include "connectors/balancer/cluster/kafka_cluster_admin.h"
#include "connectors/balancer/restart/roller.h"

namespace weir::balancer {

// A roll's view of a real cluster. One thread at a time.
class KafkaRollCluster final : public RollCluster {
 public:
  // `may_act` is asked before each request that changes something.
  KafkaRollCluster(const kafka::Cluster& cluster, const Clock& clock, std::function<bool()> may_act)
      : admin_(cluster, clock, std::move(may_act)), clock_(clock) {}

  StopFacts facts() override;
  std::map<BrokerId, Sighting> sight(const std::vector<RollNode>& nodes,
                                     const BrokerSet& renew) override;
  void prepare(const std::vector<RollNode*>& nodes) override;
  std::vector<Reply> reassign(const std::vector<ReplicaChange>& changes) override;
  std::vector<Reply> elect_preferred(const std::vector<PartitionName>& partitions) override;

  // These brokers and controllers as a new roll has them. One that is down has no address.
  [[nodiscard]] std::vector<RollNode> describe(const BrokerSet& ids, const StopFacts& facts);

  [[nodiscard]] kafka::Admin& kafka() { return admin_.kafka(); }

 private:
  KafkaClusterAdmin admin_;
  const Clock& clock_;
};

}  // namespace weir::balancer
