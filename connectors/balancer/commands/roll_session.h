#pragma once

#include <memory>
#include <optional>
#include <string>

#include "connectors/balancer/cluster/kafka_roll_cluster.h"
#include "connectors/balancer/cluster/lease_keeper.h"
#include "weir/command.h"

namespace weir::balancer {

// The part of `weir roll` that may change the cluster. It creates the state topic, and contends for
// the cluster's lease for as long as it exists.
class RollSession {
 public:
  RollSession(Invocation& invocation, std::string cluster_id);

  [[nodiscard]] const std::shared_ptr<PersistedMap>& store() const { return store_; }

  // Waits out a holder that has died. False if another is alive.
  [[nodiscard]] bool take_lease();

  // With the lease, carries the stored roll on until it ends or stops. The first Ctrl-C stops it
  // after the batch under way.
  void run(const Roll& roll, const std::string& command, InDoubt in_doubt,
           std::optional<RollSettings> settings);

 private:
  [[nodiscard]] bool holds_lease() const;
  void step_until_end(Roller& roller, Millis timeout);

  Invocation& invocation_;
  const Clock& clock_;
  const std::string cluster_id_;
  const std::string runner_;
  const std::shared_ptr<PersistedMap> store_;
  LeaseKeeper keeper_;
  std::int64_t epoch_ = 0;
};

}  // namespace weir::balancer
