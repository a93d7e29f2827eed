#include "connectors/balancer/planner/rules.h"

#include <algorithm>

#include "connectors/balancer/planner/failed_disks.h"
#include "connectors/balancer/planner/layout.h"

namespace weir::balancer::planning {
namespace {

// A quick test that passes nearly every list: all on members, and each in a rack of its own.
bool is_plainly_sound(const Problem& problem, std::span<const Node> nodes) {
  std::uint64_t racks = 0;
  for (const Node node : nodes) {
    if (node == kNone || !problem.nodes[node].member) return false;
    const std::uint64_t bit = std::uint64_t{1} << problem.nodes[node].rack % 64;
    if ((racks & bit) != 0) return false;
    racks |= bit;
  }
  return true;
}

// How many replicas on members come before position `at` in the same rack.
int earlier_in_rack(const Problem& problem, std::span<const Node> nodes, std::size_t at) {
  const int rack = problem.nodes[nodes[at]].rack;
  int count = 0;
  for (const Node node : nodes.first(at)) {
    count += node != kNone && problem.nodes[node].rack == rack && problem.nodes[node].member;
  }
  return count;
}

}  // namespace

int count_in_rack(const Problem& problem, std::span<const Node> nodes, int rack) {
  int count = 0;
  for (const Node node : nodes) count += node != kNone && problem.nodes[node].rack == rack;
  return count;
}

RackSpread spread_of(const Problem& problem, std::span<const Node> nodes) {
  RackSpread spread;
  for (std::size_t at = 0; at < nodes.size(); ++at) {
    if (nodes[at] == kNone) continue;
    const int earlier = count_in_rack(problem, nodes.first(at), problem.nodes[nodes[at]].rack);
    spread.racks += earlier == 0;
    spread.most = std::max(spread.most, earlier + 1);
  }
  return spread;
}

int moves_to_sound(const Problem& problem, const PartInfo& part, std::span<const Node> nodes) {
  const int factor = part.factor;
  if (std::ssize(nodes) == factor && is_plainly_sound(problem, nodes)) return 0;
  const Takers& takers = problem.takers_of(part);
  int racks = 0;
  int kept = 0;
  for (std::size_t at = 0; at < nodes.size(); ++at) {
    if (nodes[at] == kNone || !problem.nodes[nodes[at]].member) continue;
    const int earlier = earlier_in_rack(problem, nodes, at);
    racks += earlier == 0;
    kept += earlier < takers.rack_limit[factor];
  }
  return std::max({0, factor - kept, std::min(factor, takers.live_racks) - racks});
}

int forced_moves(const Problem& problem, const PartInfo& part, std::span<const Node> nodes) {
  if (part.freedom == Freedom::kFrozen) return 0;
  if (problem.options.rack_repair && part.freedom == Freedom::kFree) {
    return moves_to_sound(problem, part, nodes);
  }
  int kept = 0;
  for (const Node node : nodes) kept += node != kNone && problem.nodes[node].member;
  return std::max(0, part.factor - kept);
}

bool keeps_racks(const Problem& problem, const PartInfo& part, std::span<const Node> before,
                 std::span<const Node> after) {
  const Takers& takers = problem.takers_of(part);
  const int factor = replica_count(after);
  const RackSpread old = spread_of(problem, before);
  const RackSpread now = spread_of(problem, after);
  return now.racks >= std::min({old.racks, takers.live_racks, factor}) &&
         now.most <= std::max(old.most, takers.rack_limit[factor]);
}

bool may_change_rack(const Problem& problem, const Layout& layout, Part part, Node from, int rack) {
  const PartInfo& info = problem.parts[part];
  const std::span<const Node> nodes = layout.nodes_of(info);
  const int own = problem.nodes[from].rack;
  if (own == rack) return true;
  if (info.factor > problem.takers.live_racks) return false;  // Each site keeps its count.
  // The replica joins a rack that then holds no more than the one that it leaves did.
  return count_in_rack(problem, nodes, rack) < count_in_rack(problem, nodes, own);
}

bool may_move(const Problem& problem, const Layout& layout, Part part, Node from, Node to) {
  const PartInfo& info = problem.parts[part];
  const std::span<const Node> nodes = layout.nodes_of(info);
  const NodeInfo& giver = problem.nodes[from];
  const NodeInfo& taker = problem.nodes[to];
  if (!taker.member || holds(nodes, to)) return false;
  if (info.fewer_takers != 0 &&
      (holds(problem.takers_of(info).barred, to) || holds_failed_disk(problem, nodes))) {
    return false;
  }
  if (!giver.gives || !taker.receives || info.freedom != Freedom::kFree) {
    // A planned move may still be sent elsewhere, or be taken back.
    const std::span<const Node> start = problem.start.nodes_of(info);
    const bool may_give = (giver.gives && info.freedom == Freedom::kFree) || !holds(start, from);
    if (!may_give || !(taker.receives || holds(start, to))) return false;
  }
  return may_change_rack(problem, layout, part, from, taker.rack);
}

bool may_lead(const Problem& problem, Part part, Node node) {
  const NodeInfo& first = problem.nodes[problem.start.leader[part]];
  const NodeInfo& next = problem.nodes[node];
  return next.leads && (&next == &first || !first.leads || (first.gives && next.receives));
}

bool led_by_demoted(const Problem& problem, const Layout& layout, Part part) {
  const PartInfo& info = problem.parts[part];
  return problem.nodes[layout.leader[part]].demoted && info.freedom != Freedom::kFrozen &&
         std::ranges::any_of(layout.nodes_of(info),
                             [&](Node node) { return node != kNone && problem.nodes[node].leads; });
}

Node leader_after(const Problem& problem, const Layout& layout, Part part, Node from, Node to) {
  Node leader = layout.leader[part] == from ? to : layout.leader[part];
  if (leader != kNone && problem.nodes[leader].leads) return leader;
  for (const Node held : layout.nodes_of(problem.parts[part])) {
    const Node node = held == from ? to : held;
    if (node == kNone) continue;
    if (problem.nodes[node].leads) return node;
    if (leader == kNone) leader = node;
  }
  return leader;
}

}  // namespace weir::balancer::planning
