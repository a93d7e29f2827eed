#include "connectors/balancer/planner/reassignments.h"

#include <algorithm>
#include <tuple>

#include "connectors/balancer/planner/removed_dirs.h"
#include "connectors/balancer/planner/rules.h"

namespace weir::balancer::planning {
namespace {

MoveReason move_reason_of(const Problem& problem, const Layout& target, PartitionIndex partition) {
  const PartitionInfo& info = problem.partitions[partition];
  const std::span<const BrokerIndex> before = problem.start.brokers_of(info);
  const std::span<const BrokerIndex> after = target.brokers_of(info);
  MoveReason reason =
      led_by_demoted(problem, problem.start, partition) ? MoveReason::kDemote : MoveReason::kGoal;
  if (led_against_pin(problem, problem.start, partition)) reason = MoveReason::kLeaderPin;
  if (replica_count(before) != replica_count(after)) {
    reason = MoveReason::kFactor;
  } else if (lacks_leader_rack(problem, info, before) && !lacks_leader_rack(problem, info, after)) {
    reason = MoveReason::kLeaderPin;
  } else if (forced_moves(problem, info, after) < forced_moves(problem, info, before)) {
    reason = MoveReason::kRack;
  }
  if (logs_left_in_removed_dirs(problem, target, info) <
      logs_left_in_removed_dirs(problem, problem.start, info)) {
    reason = MoveReason::kRemoveDir;
  }
  for (const BrokerIndex broker : before) {
    if (!must_leave(problem, info, broker) || holds(after, broker)) continue;
    reason = std::min(reason, MoveReason::kPin);
    if (!problem.brokers[broker].removed) continue;
    if (problem.brokers[broker].failed_disk) return MoveReason::kFailedDisk;
    reason = std::min(reason,
                      problem.brokers[broker].alive ? MoveReason::kRemove : MoveReason::kReplace);
  }
  return reason;
}

void add_moves(const Problem& problem, const Layout& target, Reassignment& reassignment,
               std::vector<ReplicaMove>& replica_moves) {
  const PartitionInfo& info = problem.partitions[reassignment.partition];
  reassignment.first_move = static_cast<std::uint32_t>(replica_moves.size());
  for (const SlotIndex slot : info.slots()) {
    ReplicaMove move{problem.start.broker[slot], target.broker[slot], problem.start.dir_of(slot),
                     target.dir_of(slot)};
    if (move.from == move.to && move.from_dir == move.to_dir) continue;
    if (move.from != kNone) move.leaving = problem.size_on(info, slot, move.from);
    if (move.to != kNone) {
      move.arriving = problem.size_on(info, slot, move.to);
      reassignment.bytes += move.to == move.from ? move.arriving : problem.copy_size(info);
      ++reassignment.moves;
    }
    replica_moves.push_back(move);
    ++reassignment.move_count;
  }
}

}  // namespace

Reassignments reassignments_for(const Problem& problem, const GoalStatus& start,
                                const Layout& target) {
  const std::vector<PartitionIndex> changed = changed_partitions(problem, target);
  Reassignments reassignments;
  reassignments.all.reserve(changed.size());
  for (const PartitionIndex partition : changed) {
    const PartitionInfo& info = problem.partitions[partition];
    Reassignment reassignment{.partition = partition,
                              .old_leader = problem.start.leader[partition],
                              .new_leader = target.leader[partition]};
    reassignment.follower_loads = info.follower_loads<double>(kFollowerResources);
    for (std::size_t at = 0; at < kLeaderResources.size(); ++at) {
      reassignment.leader_loads[at] = info.leader_load(kLeaderResources[at], info.factor);
    }
    if (std::ranges::binary_search(start.unfinished, partition))
      reassignment.reason = move_reason_of(problem, target, partition);
    add_moves(problem, target, reassignment, reassignments.replica_moves);
    reassignments.all.push_back(reassignment);
  }
  std::ranges::sort(reassignments.all, [](const Reassignment& a, const Reassignment& b) {
    return std::tie(a.reason, b.bytes, a.partition) < std::tie(b.reason, a.bytes, b.partition);
  });
  return reassignments;
}

}  // namespace weir::balancer::planning
