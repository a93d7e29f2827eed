#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "connectors/balancer/planner/layout.h"
#include "connectors/balancer/planner/topic_counts.h"

namespace weir::balancer::planning {

// One change to one partition: `to` replaces `from`, and `leader` then leads. Without `from` a
// replica is added, without `to` one is dropped, and without both only the leader changes.
struct Step {
  PartitionIndex partition = kNone;
  BrokerIndex from = kNone;
  BrokerIndex to = kNone;
  BrokerIndex leader = kNone;
};

// A replica on its broker's list. It is small, and has all that a scan needs to rank it roughly.
struct Replica {
  float size = 0;
  std::array<float, kDataResources.size()> loads{};
  PartitionIndex partition = kNone;
  SlotIndex slot = kNone;
  BrokerIndex origin = kNone;  // The broker in its slot at the start.
};

enum ReplicaGroup : std::size_t {
  kArrived,  // Moved here by the plan. Moving it again is free, and moving it back saves the cost.
  kOriginal,
  kFixed,  // May not leave, but its partition's leader may change.
};
inline constexpr std::array kReplicaGroups{kArrived, kOriginal, kFixed};

// A layout that is being changed, with its loads and its cost kept up to date.
class Placement {
 public:
  Placement(const Problem& problem, Layout layout, ByBroker<Loads> loads, int piled);

  // Returns the step that undoes it.
  Step apply(const Step& step);

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] Layout release() && { return std::move(layout_); }
  [[nodiscard]] const ByBroker<Loads>& loads() const { return loads_; }
  [[nodiscard]] const std::vector<Replica>& group(BrokerIndex broker, ReplicaGroup group) const {
    return groups_[broker][group];
  }

  // Starts to fetch what a step with this replica will read. On a large cluster each of these is a
  // cache miss, and the misses would otherwise come one after the other.
  void prefetch(const Replica& replica) const {
    __builtin_prefetch(&problem_.partitions[replica.partition]);
    __builtin_prefetch(&problem_.partitions[replica.partition].mobility);
    __builtin_prefetch(&problem_.start.broker[replica.slot]);
    __builtin_prefetch(&problem_.start.leader[replica.partition]);
    __builtin_prefetch(&layout_.broker[replica.slot]);
    __builtin_prefetch(&layout_.leader[replica.partition]);
    __builtin_prefetch(&position_[replica.slot]);
  }

  [[nodiscard]] const TopicCounts& topic_counts() const { return topic_counts_; }

  // How far the large topics' counts are above their limits, and what the step would add to that.
  [[nodiscard]] int piled() const { return piled_; }
  [[nodiscard]] SpreadChange spread_change(const Step& step) const;

  // Bytes, charges and the unevenness of large topics since construction, in mean replica sizes.
  [[nodiscard]] double cost() const { return cost_; }

  // How much the step would add to the cost.
  [[nodiscard]] double cost_of(const Step& step) const {
    return copy_cost(step) + spread_change(step).cost;
  }

  [[nodiscard]] double copy_cost(const Step& step) const;  // Without the unevenness.

  // Rule 4, for a broker that first gives up `freed` bytes.
  [[nodiscard]] bool has_room(BrokerIndex broker, double bytes, double freed = 0) const {
    const BrokerInfo& info = problem_.brokers[broker];
    return loads_[broker][kDisk] - freed + bytes <= info.arrival_limit &&
           bytes <= info.largest_arrival;
  }

  // The bytes that the partition's replica takes, or would take, on this broker.
  [[nodiscard]] double size_on(PartitionIndex partition, BrokerIndex broker) const;

 private:
  [[nodiscard]] SlotIndex slot_of(const Layout& layout, PartitionIndex partition,
                                  BrokerIndex broker) const;
  [[nodiscard]] ReplicaGroup group_of(const PartitionInfo& info, SlotIndex slot) const;
  void add_to_group(PartitionIndex partition, SlotIndex slot);
  void put(PartitionIndex partition, SlotIndex slot, BrokerIndex broker);
  void take(PartitionIndex partition, SlotIndex slot);

  const Problem& problem_;
  Layout layout_;
  ByBroker<Loads> loads_;
  ByBroker<std::array<std::vector<Replica>, kReplicaGroups.size()>> groups_;
  BySlot<std::int32_t> position_;  // In its group.
  TopicCounts topic_counts_;
  int piled_ = 0;
  double cost_ = 0;
};

}  // namespace weir::balancer::planning
