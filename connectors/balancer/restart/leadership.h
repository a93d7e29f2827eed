#pragma once

#include <cstdint>
#include <vector>

#include "connectors/balancer/restart/roll.h"

// Moving leadership off brokers, and back. Kafka elects only the first of a list, so a list is
// reordered for it. No list ever gains or loses a replica.
namespace weir::balancer {

struct LeaderMove {
  PartitionName partition;
  BrokerList elect_from;  // Set first, and its first replica elected. Empty for no election.
  BrokerList end_with;
};

// What was not sent is kNotNow.
struct MoveReply {
  Reply list{Reply::Kind::kNotNow};  // To the last list that was sent.
  Reply election{Reply::Kind::kNotNow};
  bool unanswered = false;  // One of its requests may yet take effect.
};

struct Demotion {
  std::vector<LeaderMove> moves;
  std::int64_t unclear = 0;  // Partitions whose leader is not known just now.
};

// For each partition that one of the brokers leads or would be given back, and that another can
// lead. It adds them to `saved`.
[[nodiscard]] Demotion demotion_of(const BrokerSet& brokers, const Snapshot& cluster,
                                   SavedLists& saved);

struct Restoration {
  LeaderMove move;        // With no election while the saved leader is out of sync.
  bool looks_so = false;  // The cluster shows what the move would bring about.
};

// Takes out of `saved` what is deleted, and what someone else has reassigned, which it returns.
std::vector<PartitionName> forget_changed(const Snapshot& cluster, SavedLists& saved);

// One for each of `saved`, after forget_changed().
[[nodiscard]] std::vector<Restoration> restorations_of(const Snapshot& cluster,
                                                       const SavedLists& saved);

}  // namespace weir::balancer
