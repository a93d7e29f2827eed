#pragma once

#include "connectors/kafka/failover/copied_stream.h"
#include "connectors/kafka/failover/repeated_job.h"

namespace weir::kafka {

// Keeps a datastream's maps from growing past what its destination still has. It never blocks.
class MapUpkeep {
 public:
  MapUpkeep(const CopiedStream& copied, Millis interval);

  void tick(Instant now);

 private:
  const std::string name_;
  const std::string group_id_;
  const Cluster destination_;
  const std::shared_ptr<MapStore> maps_;
  const Millis interval_;
  RepeatedJob job_;
};

}  // namespace weir::kafka
