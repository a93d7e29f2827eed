#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "connectors/balancer/model/plan_options.h"
#include "connectors/balancer/planner/measure.h"

// A snapshot and a request as flat arrays. Brokers, partitions and topics keep the snapshot's
// order.
namespace weir::balancer::planning {

using Node = std::int32_t;  // A broker's position. After the brokers come their failed disks.
using Part = std::int32_t;  // A partition's position, counted through all topics.
using Slot = std::int32_t;  // A place for one replica. A partition's slots are adjacent.
using Dir = std::int32_t;   // A log directory of a broker that has several.
inline constexpr std::int32_t kNone = -1;
inline constexpr double kUnlimited = std::numeric_limits<double>::infinity();

// What a move costs on top of its bytes, in mean replica sizes.
inline constexpr double kMoveCharge = 0.5;

struct NodeInfo {
  BrokerId id{};
  std::int32_t rack = 0;      // A broker without a rack has one to itself.
  std::int32_t pool = kNone;  // The brokers that its data is levelled with.
  bool alive = false;
  bool removed = false;
  bool demoted = false;
  bool member = false;  // Alive and staying.
  bool leads = false;   // A member that is not demoted.
  bool gives = false;
  bool receives = false;

  // Stands for the failed disks of the broker with this id, as a removed broker that is down.
  bool failed_disk = false;

  Loads other{};                        // Load that belongs to no known partition.
  Loads weight{};                       // Its fair share is in proportion to this.
  double empty_bytes = 0;               // Used plus free bytes, where free space is known.
  double fill_limit = kUnlimited;       // More used bytes than this must be relieved.
  double arrival_limit = kUnlimited;    // No arrival may take its used bytes above this.
  double largest_arrival = kUnlimited;  // The room in its roomiest directory.
  Dir first_dir = 0;
  Dir end_dir = 0;
};

struct DirInfo {
  Node node = kNone;
  bool usable = false;
  double other_bytes = 0;
  double weight = 1;
  double limit = kUnlimited;
};

enum class Freedom : std::uint8_t {
  kFrozen,  // Rule 6.
  kPinned,  // Of unknown size: its leader may change, and it may leave a removed broker.
  kFree,
};

struct PartInfo {
  double size = 0;  // What a new replica copies.
  double bytes_in = 0;
  double bytes_out = 0;
  Slot first = 0;
  std::int32_t topic = 0;
  std::int16_t width = 0;   // Slots: enough for the old list and for the new.
  std::int16_t factor = 0;  // The replication factor that it should end with.
  Freedom freedom = Freedom::kFree;
  std::uint16_t fewer_takers =
      0;  // If it lost a replica with a disk: its `Takers`, counted from 1.

  [[nodiscard]] Slot end() const { return first + width; }
  [[nodiscard]] double sent_by_leader(int replicas) const {
    return bytes_out + (replicas - 1) * bytes_in;
  }
};

// Where every replica is. A broker that held a partition at the start is only ever in its own slot,
// so a slot has been moved exactly if it differs from the start.
struct Layout {
  std::vector<Node> node;    // By slot; kNone for an empty one.
  std::vector<Dir> dir;      // By slot, kNone where unknown; empty if no broker has several.
  std::vector<Node> leader;  // The preferred one, by partition.

  [[nodiscard]] std::span<const Node> nodes_of(const PartInfo& part) const {
    return {node.data() + part.first, static_cast<std::size_t>(part.width)};
  }
  [[nodiscard]] Dir dir_of(Slot slot) const { return dir.empty() ? kNone : dir[slot]; }
};

// The members that may hold a partition, by rack.
struct Takers {
  std::vector<std::int32_t> rack_members;  // By rack.
  std::int32_t live_racks = 0;             // Racks with a member.
  std::vector<std::int32_t> rack_limit;    // By factor: the most replicas that a rack need hold.

  // Those that lost the partition with a disk. Kafka copies it to none of them while they are in
  // its list, so one entry cannot give it back to them.
  std::vector<Node> barred;
};

struct Problem {
  PlanOptions options;            // With the goals that are used.
  std::vector<Measure> measures;  // By priority; `kFill` is first.

  std::vector<NodeInfo> nodes;
  std::vector<DirInfo> dirs;
  std::vector<PartInfo> parts;
  std::vector<Part> topic_start;  // One more than there are topics.
  std::vector<bool> selected_topics;
  Layout start;
  std::vector<double> start_size;  // By slot; empty if a partition's replicas are all equal.

  std::vector<Node> members;
  std::vector<std::vector<Node>> pools;
  Takers takers;  // All members.
  std::vector<Takers> fewer_takers;
  std::int32_t down_racks = 0;  // Named racks whose staying brokers are all down.

  bool has_racks = false;
  bool has_sizes = false;
  bool has_bytes_in = false;
  bool has_bytes_out = false;
  bool levels_free_space = false;
  bool racks_are_closed = false;  // No replica can change rack, except by force.
  Loads unit{};                   // The mean load of one replica, or of one leader.

  [[nodiscard]] Node node_count() const { return static_cast<Node>(nodes.size()); }
  [[nodiscard]] Part part_count() const { return static_cast<Part>(parts.size()); }
  [[nodiscard]] std::int32_t topic_count() const {
    return static_cast<std::int32_t>(topic_start.size()) - 1;
  }
  [[nodiscard]] bool wants(Measure measure) const;
  [[nodiscard]] const Takers& takers_of(const PartInfo& part) const {
    return part.fewer_takers == 0 ? takers : fewer_takers[part.fewer_takers - 1];
  }

  // The bytes that the replica in this slot takes on this broker.
  [[nodiscard]] double size_on(const PartInfo& part, Slot slot, Node node) const {
    return !start_size.empty() && start.node[slot] == node ? start_size[slot] : part.size;
  }
  [[nodiscard]] double move_cost(double bytes) const { return bytes / unit[kDisk] + kMoveCharge; }
};

// Throws InputError for a request that cannot be planned.
[[nodiscard]] Problem make_problem(const Snapshot& snapshot, const PlanOptions& options);

// For what a plan has made of `origin`. Nodes and takers are those of the problem of `origin`.
[[nodiscard]] Problem make_problem(const Snapshot& snapshot, const PlanOptions& options,
                                   const Snapshot& origin);

}  // namespace weir::balancer::planning
