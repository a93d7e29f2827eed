#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "connectors/balancer/executor/deployment.h"
#include "weir/persisted_map.h"

namespace weir::balancer {

// What the host's store knows of an executor, by which it tells its first start from one after the
// loss of its state. Every call may block, and throw RetriableError.
class ExecutorRecord {
 public:
  explicit ExecutorRecord(const ExecutorDeployment& deployment);

  // `events` is the address of the executor's events topic.
  ExecutorRecord(std::shared_ptr<PersistedMap> store, std::string_view host_cluster,
                 std::string_view datastream, std::string events);

  // Before the events topic is made. `restored` says that the datastream comes from a saved file,
  // and `events_used` that some executor has had that topic. Only the first call counts.
  void note_deployment(bool restored, bool events_used);

  // Whether the executor's state is lost if its cluster has no decision of this key.
  [[nodiscard]] bool expects_decision(const std::string& decision_key) const;

  // Once its cluster has that decision.
  void note_decision(const std::string& decision_key);

 private:
  std::shared_ptr<PersistedMap> store_;
  std::string key_;
  std::string events_;
};

}  // namespace weir::balancer
