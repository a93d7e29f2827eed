#include "connectors/balancer/planner/placement.h"

#include <utility>

namespace weir::balancer::planning {
namespace {

// Leadership costs no bytes. These only break ties, towards fewer entries and fewer elections.
constexpr double kEntryCharge = 0.02;
constexpr double kElectionCharge = 0.005;

}  // namespace

Placement::Placement(const Problem& problem, Layout layout, std::vector<Loads> loads)
    : problem_(problem),
      layout_(std::move(layout)),
      loads_(std::move(loads)),
      shelves_(problem.nodes.size()),
      position_(layout_.node.size()) {
  for (Node node = 0; node < problem.node_count(); ++node) {
    const double known = loads_[node][kReplicas] - problem.nodes[node].other[kReplicas];
    shelves_[node][kSettled].reserve(static_cast<std::size_t>(known));
  }
  for (Part part = 0; part < problem.part_count(); ++part) {
    const PartInfo& info = problem.parts[part];
    if (info.freedom == Freedom::kFrozen) continue;
    for (Slot slot = info.first; slot < info.end(); ++slot) {
      if (layout_.node[slot] != kNone) shelve(part, slot);
    }
  }
}

Slot Placement::slot_of(const Layout& layout, Part part, Node node) const {
  const PartInfo& info = problem_.parts[part];
  for (Slot slot = info.first; slot < info.end(); ++slot) {
    if (layout.node[slot] == node) return slot;
  }
  return kNone;
}

double Placement::size_on(Part part, Node node) const {
  const Slot own = problem_.start_size.empty() ? kNone : slot_of(problem_.start, part, node);
  return own == kNone ? problem_.parts[part].size : problem_.start_size[own];
}

Shelf Placement::shelf_of(const PartInfo& info, Slot slot) const {
  const Node node = layout_.node[slot];
  if (node != problem_.start.node[slot]) return kArrived;
  return info.freedom == Freedom::kFree && problem_.nodes[node].gives ? kSettled : kStuck;
}

void Placement::shelve(Part part, Slot slot) {
  const PartInfo& info = problem_.parts[part];
  const Node node = layout_.node[slot];
  const double size = problem_.size_on(info, slot, node);
  std::vector<Replica>& shelf = shelves_[node][shelf_of(info, slot)];
  position_[slot] = static_cast<std::int32_t>(shelf.size());
  shelf.push_back({.size = static_cast<float>(size),
                   .bytes_in = static_cast<float>(info.bytes_in),
                   .part = part,
                   .slot = slot,
                   .home = problem_.start.node[slot]});
}

void Placement::put(Part part, Slot slot, Node node) {
  const PartInfo& info = problem_.parts[part];
  layout_.node[slot] = node;
  add_replica(loads_[node], info, problem_.size_on(info, slot, node), +1);
  shelve(part, slot);
}

void Placement::take(Part part, Slot slot) {
  const PartInfo& info = problem_.parts[part];
  const Node node = layout_.node[slot];
  std::vector<Replica>& shelf = shelves_[node][shelf_of(info, slot)];
  position_[shelf.back().slot] = position_[slot];
  shelf[position_[slot]] = shelf.back();
  shelf.pop_back();
  add_replica(loads_[node], info, problem_.size_on(info, slot, node), -1);
  layout_.node[slot] = kNone;
}

double Placement::cost_of(const Step& step) const {
  const PartInfo& info = problem_.parts[step.part];
  const std::span<const Node> start = problem_.start.nodes_of(info);
  const auto is_new = [&](Node node) { return node != kNone && !holds(start, node) ? 1 : 0; };
  const auto charges = [&](int moves, Node leader) {
    const bool elects = leader != problem_.start.leader[step.part];
    return (moves > 0 || elects ? kEntryCharge : 0) + (elects ? kElectionCharge : 0);
  };
  int moves = 0;
  for (Slot slot = info.first; slot < info.end(); ++slot) {
    moves += layout_.node[slot] != kNone && layout_.node[slot] != problem_.start.node[slot];
  }
  const int added = is_new(step.to) - is_new(step.from);
  return added * problem_.move_cost(info.size) + charges(moves + added, step.leader) -
         charges(moves, layout_.leader[step.part]);
}

Step Placement::apply(const Step& step) {
  const PartInfo& info = problem_.parts[step.part];
  Node& leader = layout_.leader[step.part];
  const Step undo{.part = step.part, .from = step.to, .to = step.from, .leader = leader};
  cost_ += cost_of(step);
  add_leader(loads_[leader], info, replica_count(layout_.nodes_of(info)), -1);

  Slot slot = slot_of(layout_, step.part, step.from);
  if (step.from != kNone) take(step.part, slot);
  if (step.to != kNone) {
    // A broker that returns gets its own slot back, and whoever is in it takes the vacant one.
    if (const Slot own = slot_of(problem_.start, step.part, step.to); own != kNone) {
      if (const Node other = layout_.node[own]; other != kNone) {
        take(step.part, own);
        put(step.part, slot, other);
      }
      slot = own;
    }
    put(step.part, slot, step.to);
  }

  leader = step.leader;
  add_leader(loads_[leader], info, replica_count(layout_.nodes_of(info)), +1);
  return undo;
}

}  // namespace weir::balancer::planning
