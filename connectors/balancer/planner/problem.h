#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <future>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "connectors/balancer/model/plan_options.h"
#include "connectors/balancer/planner/indexes.h"
#include "connectors/balancer/planner/large_topics.h"
#include "connectors/balancer/planner/measure.h"

// A snapshot and a request as flat arrays.
namespace weir::balancer::planning {

inline constexpr double kUnlimited = std::numeric_limits<double>::infinity();

struct BrokerInfo {
  BrokerId id{};
  RackIndex rack;  // A broker without a rack has one to itself.
  PoolIndex pool;  // Only for a member.
  bool alive = false;
  bool removed = false;
  bool demoted = false;
  bool member = false;  // Alive and staying.
  bool leads = false;   // A member that is not demoted.
  bool gives = false;
  bool receives = false;

  // A placeholder for the failed disks of the broker with this id. It is down and removed.
  bool failed_disk = false;

  Loads other{};                        // Load that belongs to no known partition.
  Loads weight{};                       // Its fair share is in proportion to this.
  double empty_bytes = 0;               // Used plus free bytes, where free space is known.
  double disk_limit = kUnlimited;       // More used bytes than this must be relieved.
  double arrival_limit = kUnlimited;    // No arrival may take its used bytes above this.
  double largest_arrival = kUnlimited;  // The most room in any of its directories.
  double kept_capacity = 1;  // The fraction that is not in directories that are left out.
  IndexRange<DirIndex> dirs;

  // Pins let it be levelled only with brokers that have the same number for the measure.
  std::array<std::int32_t, kBrokerMeasures.size()> pin_set{};
};

struct DirInfo {
  BrokerIndex broker;
  bool usable = false;    // It works, and may keep logs.
  bool receives = false;  // Usable, and not cordoned.
  bool removed = false;   // To be emptied, while its broker stays.
  double other_bytes = 0;
  double weight = 1;
  double limit = kUnlimited;
};

struct TopicInfo {
  IndexRange<PartitionIndex> partitions;
  bool selected = false;               // By --topics and --topics-exclude.
  std::uint16_t reduced_eligible = 0;  // As a partition's, by the pins alone.
};

enum class Mobility : std::uint8_t {
  kUntouchable,  // Rule 6.
  kUnknownSize,  // Its leader may change, and it may leave a removed broker.
  kMovable,
};

struct PartitionInfo {
  double size = 0;  // What a new replica takes.
  PerResource<double> rates{};
  float follower_cores = 0;
  float leader_cores = 0;  // On top of those.
  SlotIndex first;
  TopicIndex topic;
  std::int16_t width = 0;   // Slots: enough for the old list and for the new.
  std::int16_t factor = 0;  // The replication factor that it should end with.
  Mobility mobility = Mobility::kMovable;

  // If it lost a replica with a disk, or pins keep it off some brokers, its place in
  // `Problem::reduced_eligible`, counted from 1.
  std::uint16_t reduced_eligible = 0;

  [[nodiscard]] SlotIndex end() const { return first + width; }
  [[nodiscard]] IndexRange<SlotIndex> slots() const { return {first, end()}; }

  // What every replica uses of a resource.
  [[nodiscard]] double follower_load(Measure measure) const {
    if (measure == kCpu) return follower_cores;
    return kResources[resource_of(measure)].follower_cost * rates[resource_of(measure)];
  }

  template <typename Number, std::size_t Count>
  [[nodiscard]] std::array<Number, Count> follower_loads(
      const std::array<Measure, Count>& measures) const {
    std::array<Number, Count> loads{};
    for (std::size_t at = 0; at < Count; ++at)
      loads[at] = static_cast<Number>(follower_load(measures[at]));
    return loads;
  }

  // What the leader uses on top of a follower's load.
  [[nodiscard]] double leader_load(Measure measure, int replicas) const {
    if (measure == kCpu) return leader_cores;
    const Resource& resource = kResources[resource_of(measure)];
    return (resource.leader_cost - resource.follower_cost) * rates[resource_of(measure)] +
           resource.replication_cost * (replicas - 1) * rates[kNetworkIn];
  }

  // What a replica of this many bytes adds to one of `kDataMeasures`.
  [[nodiscard]] double data_load(Measure measure, double bytes) const {
    return measure <= kDisk ? bytes : measure == kReplicas ? 1 : follower_load(measure);
  }
};

// Where every replica is. A broker that held a partition at the start is only ever in its own slot,
// so a slot has been moved exactly if it differs from the start.
struct Layout {
  BySlot<BrokerIndex> broker;       // kNone for an empty slot.
  BySlot<DirIndex> dir;             // kNone where unknown; empty if no broker has several.
  ByPartition<BrokerIndex> leader;  // The preferred one.

  [[nodiscard]] std::span<const BrokerIndex> brokers_of(const PartitionInfo& partition) const {
    return broker.slice(partition.slots());
  }
  [[nodiscard]] DirIndex dir_of(SlotIndex slot) const { return dir.empty() ? kNone : dir[slot]; }
};

struct RackSpread {
  int racks = 0;
  int most = 0;  // The largest count in one rack.
  int sites = 0;
  int most_in_site = 0;

  [[nodiscard]] bool is_as_good_as(const RackSpread& other) const {
    return racks >= other.racks && most <= other.most && sites >= other.sites &&
           most_in_site <= other.most_in_site;
  }
};

// What its pins let a broker do for a partition.
enum class Permit : std::uint8_t { kNothing, kFollow, kLead };

// The members that may hold a partition.
struct EligibleBrokers {
  std::vector<BrokerIndex> members;  // The `excluded` ones too.
  ByRack<std::int32_t> rack_members;
  std::int32_t live_racks = 0;           // Racks with a member.
  std::vector<std::int32_t> rack_limit;  // By factor: the most replicas that a rack need hold.
  std::vector<RackSpread> best;          // By factor.
  BySite<std::int32_t> site_racks;       // Its live racks.
  std::int32_t live_sites = 0;
  std::vector<RackIndex> down_racks;  // Named racks whose staying brokers are all down.

  // Those that lost the partition with a disk. Kafka copies it to none of them while they are in
  // its list, so one entry cannot give it back to them.
  std::vector<BrokerIndex> excluded;

  ByBroker<Permit> permits;  // Empty without pins.
  bool pins_leaders = false;
  std::vector<RackIndex> leader_racks;  // The live ones of those that its leader is pinned to.
  std::string pins;                     // Described.

  [[nodiscard]] bool may_hold(BrokerIndex broker) const {
    return permits.empty() || permits[broker] != Permit::kNothing;
  }
  [[nodiscard]] bool may_lead(BrokerIndex broker) const {
    return !pins_leaders || permits[broker] == Permit::kLead;
  }
};

struct Problem {
  PlanOptions options;            // With the goals that are used.
  std::vector<Measure> measures;  // By priority; `kDiskLimit` is first.

  ByBroker<BrokerInfo> brokers;
  ByDir<DirInfo> dirs;
  ByTopic<TopicInfo> topics;
  ByPartition<PartitionInfo> partitions;
  Layout start;
  BySlot<double> start_size;       // Empty if each partition's replicas are all equal.
  std::vector<double> copy_sizes;  // By partition. Empty if every new replica copies its size.

  LargeTopics large;

  std::vector<BrokerIndex> members;
  ByPool<std::vector<BrokerIndex>> pools;
  ByPool<PoolKind> pool_kinds;
  PerMeasure<std::vector<std::vector<BrokerIndex>>> pin_sets;  // What is levelled, with pins.
  EligibleBrokers eligible;                                    // All members.
  std::vector<EligibleBrokers> reduced_eligible;
  ByRack<SiteIndex> site_of;
  std::size_t site_count = 0;

  bool removes_dirs = false;
  bool has_racks = false;
  bool has_sites = false;  // Some site has several racks. Otherwise each rack is a site.
  bool has_pins = false;
  bool shares_follow_pins = false;  // They rule out the usual ones.
  bool has_sizes = false;
  PerResource<bool> has_rates{};
  bool has_cpu = false;
  bool levels_free_space = false;
  bool racks_are_closed = false;  // No replica can change rack, except by force.
  Loads unit{};                   // The mean load of one replica, or of one leader.
  double move_charge = 0;         // What a move costs on top of its bytes, in mean replica sizes.

  // Widens the bands of bytes and rates that the search aims at, where they cannot be reached.
  double least_tolerance = 0;

  [[nodiscard]] bool wants(Measure measure) const;
  [[nodiscard]] bool precedes(Measure measure, Measure other) const;
  [[nodiscard]] const EligibleBrokers& eligible_at(std::uint16_t number) const {
    return number == 0 ? eligible : reduced_eligible[number - 1];
  }
  [[nodiscard]] const EligibleBrokers& eligible_for(const PartitionInfo& partition) const {
    return eligible_at(partition.reduced_eligible);
  }
  [[nodiscard]] const EligibleBrokers& eligible_for(const TopicInfo& topic) const {
    return eligible_at(topic.reduced_eligible);
  }

  [[nodiscard]] LargeTopicIndex large_topic_of(PartitionIndex partition) const {
    return large.all.empty() ? kNone : large.index[partitions[partition].topic];
  }

  // The bytes that the replica in this slot takes on this broker.
  [[nodiscard]] double size_on(const PartitionInfo& partition, SlotIndex slot,
                               BrokerIndex broker) const {
    return !start_size.empty() && start.broker[slot] == broker ? start_size[slot] : partition.size;
  }

  // A broker that keeps its replica, or gets it back, may need less than a new copy does.
  [[nodiscard]] double least_size(const PartitionInfo& partition) const {
    double size = partition.size;
    for (const SlotIndex slot : partition.slots())
      size = std::min(size, size_on(partition, slot, start.broker[slot]));
    return size;
  }

  // The bytes that a new replica fetches, which tiered storage can make fewer than its size.
  [[nodiscard]] double copy_size(const PartitionInfo& partition) const {
    return copy_sizes.empty() ? partition.size : copy_sizes[&partition - &*partitions.begin()];
  }

  // Whether the slot's replica starts in a removed directory, and so is copied even if it stays.
  [[nodiscard]] bool must_leave_dir(SlotIndex slot) const {
    return removes_dirs && start.dir[slot] != kNone && dirs[start.dir[slot]].removed;
  }

  // What moving the replica that starts in this slot to another broker adds to the cost.
  [[nodiscard]] double departure_cost(const PartitionInfo& partition, SlotIndex slot) const {
    return move_cost(copy_size(partition)) - cost_of_staying(partition, slot);
  }
  [[nodiscard]] double cost_of_staying(const PartitionInfo& partition, SlotIndex slot) const {
    return must_leave_dir(slot) ? move_cost(size_on(partition, slot, start.broker[slot])) : 0;
  }
  [[nodiscard]] double move_cost(double bytes) const { return bytes / unit[kDisk] + move_charge; }
};

// Whether its arrays fit in a processor's cache, so that a more thorough search takes little time.
[[nodiscard]] inline bool is_small(const Problem& problem) {
  constexpr std::size_t kMaxSlots = 60'000;
  return problem.start.broker.size() <= kMaxSlots;
}

// A second thread is worth starting only on a large cluster.
[[nodiscard]] inline std::launch launch_for(const Problem& problem) {
  return is_small(problem) ? std::launch::deferred : std::launch::async | std::launch::deferred;
}

// The brokers without the placeholders. Only these are in the snapshot.
[[nodiscard]] inline IndexRange<BrokerIndex> real_brokers(const Snapshot& snapshot) {
  return {BrokerIndex(0), BrokerIndex(snapshot.brokers.size())};
}
[[nodiscard]] inline const Broker& broker_of(const Snapshot& snapshot, BrokerIndex broker) {
  return snapshot.brokers[broker.value()];
}
[[nodiscard]] inline const Topic& topic_of(const Snapshot& snapshot, TopicIndex topic) {
  return snapshot.topics[topic.value()];
}

// Throws InputError for a request that cannot be planned.
[[nodiscard]] Problem make_problem(const Snapshot& snapshot, const PlanOptions& options);

// For what a plan has made of `origin`. The brokers, and who is eligible, are those of `origin`.
[[nodiscard]] Problem make_problem(const Snapshot& snapshot, const PlanOptions& options,
                                   const Snapshot& origin);

}  // namespace weir::balancer::planning
