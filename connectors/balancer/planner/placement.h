#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "connectors/balancer/planner/layout.h"

namespace weir::balancer::planning {

// One change to one partition: `to` replaces `from`, and `leader` then leads. Without `from` a
// replica is added, without `to` one is dropped, and without both only the leader changes.
struct Step {
  Part part = kNone;
  Node from = kNone;
  Node to = kNone;
  Node leader = kNone;
};

// A replica on its broker's list. It is small, and has all that a scan needs to rank it roughly.
struct Replica {
  float size = 0;
  float bytes_in = 0;
  Part part = kNone;
  Slot slot = kNone;
  Node home = kNone;  // Who held its slot at the start.
};

enum Shelf : std::size_t {
  kArrived,  // Moved here by the plan: sending it on is free, and sending it home is a refund.
  kSettled,
  kStuck,  // May not leave, but its partition's leader may change.
};
inline constexpr std::array kShelves{kArrived, kSettled, kStuck};

// A layout that is being changed, with its loads and its cost kept up to date.
class Placement {
 public:
  Placement(const Problem& problem, Layout layout, std::vector<Loads> loads);

  // Returns the step that undoes it.
  Step apply(const Step& step);

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] Layout release() && { return std::move(layout_); }
  [[nodiscard]] const std::vector<Loads>& loads() const { return loads_; }
  [[nodiscard]] const std::vector<Replica>& shelf(Node node, Shelf shelf) const {
    return shelves_[node][shelf];
  }

  // Starts to fetch what a step with this replica will read. On a large cluster each of these is a
  // cache miss, and the misses would otherwise come one after the other.
  void prefetch(const Replica& replica) const {
    __builtin_prefetch(&problem_.parts[replica.part]);
    __builtin_prefetch(&problem_.parts[replica.part].freedom);
    __builtin_prefetch(&problem_.start.node[replica.slot]);
    __builtin_prefetch(&problem_.start.leader[replica.part]);
    __builtin_prefetch(&layout_.node[replica.slot]);
    __builtin_prefetch(&layout_.leader[replica.part]);
    __builtin_prefetch(&position_[replica.slot]);
  }

  // Bytes and charges since construction, in mean replica sizes.
  [[nodiscard]] double cost() const { return cost_; }

  // How much the step would add to the cost.
  [[nodiscard]] double cost_of(const Step& step) const;

  // Rule 4, for a broker that first gives up `freed` bytes.
  [[nodiscard]] bool has_room(Node node, double bytes, double freed = 0) const {
    const NodeInfo& info = problem_.nodes[node];
    return loads_[node][kDisk] - freed + bytes <= info.arrival_limit &&
           bytes <= info.largest_arrival;
  }

  // The bytes that the partition's replica takes, or would take, on this broker.
  [[nodiscard]] double size_on(Part part, Node node) const;

 private:
  [[nodiscard]] Slot slot_of(const Layout& layout, Part part, Node node) const;
  [[nodiscard]] Shelf shelf_of(const PartInfo& info, Slot slot) const;
  void shelve(Part part, Slot slot);
  void put(Part part, Slot slot, Node node);
  void take(Part part, Slot slot);

  const Problem& problem_;
  Layout layout_;
  std::vector<Loads> loads_;
  std::vector<std::array<std::vector<Replica>, kShelves.size()>> shelves_;
  std::vector<std::int32_t> position_;  // By slot: where it is on its shelf.
  double cost_ = 0;
};

}  // namespace weir::balancer::planning
