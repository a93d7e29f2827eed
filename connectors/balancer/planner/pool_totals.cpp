#include "connectors/balancer/planner/pool_totals.h"

#include <algorithm>

#include "connectors/balancer/planner/layout.h"
#include "connectors/balancer/planner/rules.h"

namespace weir::balancer::planning {
namespace {

struct CountRange {
  int least = 0;
  int most = 0;
};

// How many of the partition's replicas the pool can end with, of which it holds `held` now.
CountRange final_count(const Problem& problem, const PartInfo& part, int held, int members,
                       bool sound) {
  if (part.freedom == Freedom::kFrozen) return {held, held};
  if (problem.pools.size() == 1) return {part.factor, part.factor};
  if (part.freedom == Freedom::kPinned) {
    return {held, held + forced_moves(problem, part, problem.start.nodes_of(part))};
  }
  if (sound && part.factor >= problem.takers.live_racks) return {held, held};
  if (!sound && (!problem.options.rack_repair || part.fewer_takers != 0))
    return {0, std::min<int>(part.factor, members)};
  return {part.factor >= problem.takers.live_racks,
          std::min(problem.takers.rack_limit[part.factor], members)};
}

void add_part(const Problem& problem, const PartInfo& part, std::vector<TotalRange>& totals) {
  const std::span<const Node> nodes = problem.start.nodes_of(part);
  const bool sound = problem.pools.size() > 1 && replica_count(nodes) == part.factor &&
                     moves_to_sound(problem, part, nodes) == 0;
  for (std::int32_t pool = 0; pool < std::ssize(totals); ++pool) {
    int held = 0;
    double savings = 0;  // By how much the pool's replicas are smaller than a copy.
    for (Slot slot = part.first; slot < part.end(); ++slot) {
      const Node node = problem.start.node[slot];
      if (node == kNone || problem.nodes[node].pool != pool) continue;
      ++held;
      savings += part.size - problem.size_on(part, slot, node);
    }
    const auto members = static_cast<int>(problem.pools[pool].size());
    const CountRange count = final_count(problem, part, held, members, sound);
    TotalRange& total = totals[pool];
    add_replica(total.least, part, part.size, count.least);
    add_replica(total.most, part, part.size, count.most);
    total.least[kDisk] -= std::min(savings, count.least * part.size);
    if (part.freedom == Freedom::kFrozen) total.most[kDisk] -= savings;
  }
}

}  // namespace

std::vector<TotalRange> final_totals(const Problem& problem) {
  std::vector<TotalRange> totals(problem.pools.size());
  for (const Node node : problem.members) {
    TotalRange& total = totals[problem.nodes[node].pool];
    for (const Measure measure : kBrokerMeasures) {
      total.most[measure] = total.least[measure] += problem.nodes[node].other[measure];
    }
  }
  for (const PartInfo& part : problem.parts) add_part(problem, part, totals);
  return totals;
}

}  // namespace weir::balancer::planning
