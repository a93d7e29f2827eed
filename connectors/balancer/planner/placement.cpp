#include "connectors/balancer/planner/placement.h"

#include <utility>

namespace weir::balancer::planning {
namespace {

// Leadership costs no bytes. These only break ties, towards fewer entries and fewer elections.
constexpr double kEntryCharge = 0.02;
constexpr double kElectionCharge = 0.005;

}  // namespace

Placement::Placement(const Problem& problem, Layout layout, ByBroker<Loads> loads, int piled)
    : problem_(problem),
      layout_(std::move(layout)),
      loads_(std::move(loads)),
      groups_(problem.brokers.size()),
      position_(layout_.broker.size()),
      topic_counts_(problem, layout_),
      piled_(piled) {
  for (const BrokerIndex broker : problem.brokers.indexes()) {
    const double known = loads_[broker][kReplicas] - problem.brokers[broker].other[kReplicas];
    groups_[broker][kOriginal].reserve(static_cast<std::size_t>(known));
  }
  for (const PartitionIndex partition : problem.partitions.indexes()) {
    const PartitionInfo& info = problem.partitions[partition];
    if (info.mobility == Mobility::kUntouchable) continue;
    for (const SlotIndex slot : info.slots()) {
      if (layout_.broker[slot] != kNone) add_to_group(partition, slot);
    }
  }
}

SlotIndex Placement::slot_of(const Layout& layout, PartitionIndex partition,
                             BrokerIndex broker) const {
  const PartitionInfo& info = problem_.partitions[partition];
  for (const SlotIndex slot : info.slots()) {
    if (layout.broker[slot] == broker) return slot;
  }
  return kNone;
}

double Placement::size_on(PartitionIndex partition, BrokerIndex broker) const {
  const SlotIndex own =
      problem_.start_size.empty() ? kNone : slot_of(problem_.start, partition, broker);
  return own == kNone ? problem_.partitions[partition].size : problem_.start_size[own];
}

ReplicaGroup Placement::group_of(const PartitionInfo& info, SlotIndex slot) const {
  const BrokerIndex broker = layout_.broker[slot];
  if (broker != problem_.start.broker[slot]) return kArrived;
  return info.mobility == Mobility::kMovable && problem_.brokers[broker].gives ? kOriginal : kFixed;
}

void Placement::add_to_group(PartitionIndex partition, SlotIndex slot) {
  const PartitionInfo& info = problem_.partitions[partition];
  const BrokerIndex broker = layout_.broker[slot];
  const double size = problem_.size_on(info, slot, broker);
  std::vector<Replica>& group = groups_[broker][group_of(info, slot)];
  position_[slot] = static_cast<std::int32_t>(group.size());
  // More lists grow at once than the processor can follow.
  if (const std::size_t ahead = group.size() + 4; ahead < group.capacity())
    __builtin_prefetch(group.data() + ahead, 1);
  group.push_back({.size = static_cast<float>(size),
                   .loads = info.follower_loads<float>(kDataResources),
                   .partition = partition,
                   .slot = slot,
                   .origin = problem_.start.broker[slot]});
}

void Placement::put(PartitionIndex partition, SlotIndex slot, BrokerIndex broker) {
  const PartitionInfo& info = problem_.partitions[partition];
  layout_.broker[slot] = broker;
  add_replica(loads_[broker], info, problem_.size_on(info, slot, broker), +1);
  add_to_group(partition, slot);
}

void Placement::take(PartitionIndex partition, SlotIndex slot) {
  const PartitionInfo& info = problem_.partitions[partition];
  const BrokerIndex broker = layout_.broker[slot];
  std::vector<Replica>& group = groups_[broker][group_of(info, slot)];
  position_[group.back().slot] = position_[slot];
  group[position_[slot]] = group.back();
  group.pop_back();
  add_replica(loads_[broker], info, problem_.size_on(info, slot, broker), -1);
  layout_.broker[slot] = kNone;
}

SpreadChange Placement::spread_change(const Step& step) const {
  const LargeTopicIndex topic = problem_.large_topic_of(step.partition);
  if (topic == kNone) return {};
  return topic_counts_.of_move(topic, step.from, step.to) +
         topic_counts_.of_election(topic, layout_.leader[step.partition], step.leader);
}

double Placement::copy_cost(const Step& step) const {
  const PartitionInfo& info = problem_.partitions[step.partition];
  const std::span<const BrokerIndex> start = problem_.start.brokers_of(info);
  const auto is_new = [&](BrokerIndex broker) {
    return broker != kNone && !holds(start, broker) ? 1 : 0;
  };
  const auto charges = [&](int moves, BrokerIndex leader) {
    const bool elects = leader != problem_.start.leader[step.partition];
    return (moves > 0 || elects ? kEntryCharge : 0) + (elects ? kElectionCharge : 0);
  };
  int moves = 0;
  for (const SlotIndex slot : info.slots()) {
    moves += layout_.broker[slot] != kNone && layout_.broker[slot] != problem_.start.broker[slot];
  }
  const int added = is_new(step.to) - is_new(step.from);
  double copies = added * problem_.move_cost(problem_.copy_size(info));
  if (problem_.removes_dirs) {
    for (const SlotIndex slot : info.slots()) {
      const BrokerIndex first = problem_.start.broker[slot];
      copies += ((first == step.to) - (first == step.from)) * problem_.cost_of_staying(info, slot);
    }
  }
  return copies + charges(moves + added, step.leader) -
         charges(moves, layout_.leader[step.partition]);
}

Step Placement::apply(const Step& step) {
  const PartitionInfo& info = problem_.partitions[step.partition];
  BrokerIndex& leader = layout_.leader[step.partition];
  const Step undo{.partition = step.partition, .from = step.to, .to = step.from, .leader = leader};
  const SpreadChange spread = spread_change(step);
  cost_ += copy_cost(step) + spread.cost;
  piled_ += spread.piled;
  if (const LargeTopicIndex topic = problem_.large_topic_of(step.partition); topic != kNone) {
    topic_counts_.move(topic, step.from, step.to);
    topic_counts_.elect(topic, leader, step.leader);
  }
  add_leader(loads_[leader], info, replica_count(layout_.brokers_of(info)), -1);

  SlotIndex slot = slot_of(layout_, step.partition, step.from);
  if (step.from != kNone) take(step.partition, slot);
  if (step.to != kNone) {
    // A broker that returns gets its own slot back, and whoever is in it takes the vacant one.
    if (const SlotIndex own = slot_of(problem_.start, step.partition, step.to); own != kNone) {
      if (const BrokerIndex other = layout_.broker[own]; other != kNone) {
        take(step.partition, own);
        put(step.partition, slot, other);
      }
      slot = own;
    }
    put(step.partition, slot, step.to);
  }

  leader = step.leader;
  add_leader(loads_[leader], info, replica_count(layout_.brokers_of(info)), +1);
  return undo;
}

}  // namespace weir::balancer::planning
