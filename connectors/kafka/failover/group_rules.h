#pragma once

#include <functional>

#include "connectors/kafka/failover/failover_state.h"

// What to commit for a consumer group at the destination. It reads no clock and calls nothing.
namespace weir::kafka {

// A consumer group as one cluster has it.
struct GroupView {
  bool active = false;  // It has members.
  CommittedOffsets offsets;
  std::string error;  // Why its offsets are not known.
  bool operator==(const GroupView&) const = default;
};

// Where a source offset leads.
struct Placement {
  TopicPartition partition;
  std::optional<std::int64_t> offset;
  bool behind = false;  // The copy has yet to get there. Any offset is then the copy's end.
  std::string reason;   // For that, or for having no offset.
};
using Place = std::function<Placement(const TopicPartition& source, std::int64_t offset)>;

struct GroupDecision {
  FollowedGroup group;       // To be stored before anything is committed.
  CommittedOffsets offsets;  // Those that the group is to have, by destination partition.
  bool differs = false;      // The destination has others.
  bool faulty = false;       // It is left alone, and not because someone has moved it.

  // Of an active group: a destination partition in which it lacks its place, and has not read.
  std::optional<TopicPartition> unplaced;
};

[[nodiscard]] GroupDecision decide_group(FollowedGroup group, const GroupView& destination,
                                         const Place& place);

}  // namespace weir::kafka
