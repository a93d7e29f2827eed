#pragma once

#include "connectors/kafka/failover/promotion.h"

namespace weir::kafka {

// Where the partitions of some topics begin and end.
struct LogEnds {
  struct Partition {
    std::string topic_id;
    std::int64_t start = 0;
    std::int64_t end = 0;
    bool in_transaction = false;
  };

  // Throws RetriableError if a leader does not answer.
  [[nodiscard]] static LogEnds read(Admin& admin, const Metadata& metadata, const Cluster& cluster);

  // Adds what shows that producers are at work, given an earlier look.
  void note_writers(const LogEnds& before, Progress& progress) const;

  std::string cluster_id;
  std::map<TopicPartition, Partition> partitions;
};

// Adds those of these groups that have members.
void note_members(const GroupViews& groups, const Cluster& cluster, Progress& progress);

}  // namespace weir::kafka
