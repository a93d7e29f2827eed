#pragma once

#include "connectors/kafka/failover/copied_stream.h"
#include "connectors/kafka/failover/repeated_job.h"
#include "weir/kafka/record_handler.h"

namespace weir::kafka {

// Keeps the groups of `mirror.groups` current at the destination, until it is promoted. Only one of
// a datastream's tasks is to call tick(). No call blocks.
class GroupFollower {
 public:
  explicit GroupFollower(const CopiedStream& copied);
  ~GroupFollower();

  void tick(Instant now);

  [[nodiscard]] HandlerStatus status() const;

 private:
  struct State;

  const std::shared_ptr<State> state_;
  RepeatedJob job_;
};

}  // namespace weir::kafka
