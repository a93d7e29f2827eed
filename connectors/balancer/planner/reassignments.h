#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "connectors/balancer/planner/goal_status.h"

namespace weir::balancer::planning {

// Most urgent first. `kReplace` is a removal of a broker that is down. Only `kGoal` is not forced.
enum class MoveReason : std::uint8_t {
  kFailedDisk,
  kReplace,
  kRemove,
  kRemoveDir,
  kPin,
  kRack,
  kFactor,
  kDemote,
  kLeaderPin,
  kGoal
};

// What happens in one slot. Both brokers are the same where a log only changes directory.
struct ReplicaMove {
  BrokerIndex from = kNone;
  BrokerIndex to = kNone;
  DirIndex from_dir = kNone;
  DirIndex to_dir = kNone;
  double leaving = 0;  // Bytes.
  double arriving = 0;
};

// One partition's difference from the start, with what is needed to schedule it.
struct Reassignment {
  PartitionIndex partition = kNone;
  MoveReason reason = MoveReason::kGoal;
  std::int32_t moves = 0;
  double bytes = 0;
  std::array<double, kFollowerResources.size()> follower_loads{};
  std::array<double, kLeaderResources.size()> leader_loads{};
  BrokerIndex old_leader = kNone;
  BrokerIndex new_leader = kNone;
  std::uint32_t first_move = 0;
  std::uint32_t move_count = 0;
};

struct Reassignments {
  std::vector<Reassignment> all;  // By reason, and then the largest first.
  std::vector<ReplicaMove> replica_moves;

  [[nodiscard]] std::span<const ReplicaMove> moves_of(const Reassignment& reassignment) const {
    return std::span(replica_moves).subspan(reassignment.first_move, reassignment.move_count);
  }
};

[[nodiscard]] Reassignments reassignments_for(const Problem& problem, const GoalStatus& start,
                                              const Layout& target);

}  // namespace weir::balancer::planning
