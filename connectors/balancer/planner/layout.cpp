#include "connectors/balancer/planner/layout.h"

#include <algorithm>

namespace weir::balancer::planning {

void Usage::add(const Problem& problem, const Layout& layout, Part part, double sign) {
  const PartInfo& info = problem.parts[part];
  int replicas = 0;
  for (Slot slot = info.first; slot < info.end(); ++slot) {
    const Node node = layout.node[slot];
    if (node == kNone) continue;
    ++replicas;
    const double size = problem.size_on(info, slot, node);
    add_replica(nodes[node], info, size, sign);
    if (const Dir dir = layout.dir_of(slot); dir != kNone) dirs[dir] += sign * size;
  }
  add_leader(nodes[layout.leader[part]], info, replicas, sign);
}

Usage usage_of(const Problem& problem, const Layout& layout) {
  Usage usage;
  for (const NodeInfo& node : problem.nodes) usage.nodes.push_back(node.other);
  for (const DirInfo& dir : problem.dirs) usage.dirs.push_back(dir.other_bytes);
  for (Part part = 0; part < problem.part_count(); ++part) usage.add(problem, layout, part, +1);
  return usage;
}

std::vector<Part> changed_parts(const Problem& problem, const Layout& layout) {
  std::vector<Part> changed;
  for (Part part = 0; part < problem.part_count(); ++part) {
    const PartInfo& info = problem.parts[part];
    bool differs = layout.leader[part] != problem.start.leader[part];
    for (Slot slot = info.first; slot < info.end(); ++slot) {
      differs |= layout.node[slot] != problem.start.node[slot] ||
                 layout.dir_of(slot) != problem.start.dir_of(slot);
    }
    if (differs) changed.push_back(part);
  }
  return changed;
}

void restore(const Problem& problem, Layout& layout, Part part) {
  const PartInfo& info = problem.parts[part];
  layout.leader[part] = problem.start.leader[part];
  for (Slot slot = info.first; slot < info.end(); ++slot) {
    layout.node[slot] = problem.start.node[slot];
    if (!layout.dir.empty()) layout.dir[slot] = problem.start.dir[slot];
  }
}

Layout carry_over(const Problem& problem, const Problem& later, const Layout& layout) {
  Layout result{.node = std::vector<Node>(problem.start.node.size(), kNone),
                .dir = std::vector<Dir>(problem.start.dir.size(), kNone),
                .leader = layout.leader};
  for (Part part = 0; part < problem.part_count(); ++part) {
    const PartInfo& info = problem.parts[part];
    const std::span<const Node> before = problem.start.nodes_of(info);
    // Brokers that stay take their own slots, and then the new ones take those that are left.
    for (const bool staying : {true, false}) {
      for (Slot from = later.parts[part].first; from < later.parts[part].end(); ++from) {
        const Node node = layout.node[from];
        if (node == kNone || holds(before, node) != staying) continue;
        const std::span<const Node> list = staying ? before : result.nodes_of(info);
        const auto at = std::ranges::find(list, staying ? node : kNone) - list.begin();
        result.node[info.first + at] = node;
        if (!result.dir.empty()) result.dir[info.first + at] = layout.dir[from];
      }
    }
  }
  return result;
}

}  // namespace weir::balancer::planning
