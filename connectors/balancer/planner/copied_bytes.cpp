#include "connectors/balancer/planner/copied_bytes.h"

#include <algorithm>
#include <cmath>

#include "connectors/balancer/planner/knapsack.h"
#include "connectors/balancer/planner/layout.h"
#include "connectors/balancer/planner/rules.h"

namespace weir::balancer::planning {

// The forced moves are paid for as they are. Whatever else must move is taken to be that of which
// least is copied.
double bound_on_copies(const Problem& problem, double bound_on_sizes) {
  if (problem.copy_sizes.empty() && !problem.removes_dirs) return bound_on_sizes;
  double forced_sizes = 0;
  double forced_copies = 0;
  double out_of_dirs = 0;
  std::vector<Item> others;
  for (const PartitionInfo& partition : problem.partitions) {
    if (partition.mobility != Mobility::kMovable) continue;
    const double copy = problem.copy_size(partition);
    const std::span<const BrokerIndex> brokers = problem.start.brokers_of(partition);
    const int forced = forced_moves(problem, partition, brokers);
    forced_sizes += forced * partition.size;
    forced_copies += forced * copy;
    const int free = partition.factor - forced;
    others.push_back({free * copy, free * partition.size});
    if (replica_count(brokers) > partition.factor) continue;  // It may just drop such a replica.
    for (const SlotIndex slot : partition.slots()) {
      if (!problem.must_leave_dir(slot)) continue;
      out_of_dirs += std::min(copy, problem.size_on(partition, slot, problem.start.broker[slot]));
    }
  }
  constexpr double kSumsMayRound = 1 - 1e-11;
  const double between_brokers =
      problem.copy_sizes.empty()
          ? bound_on_sizes
          : forced_copies + std::floor(cheapest_cover(others, bound_on_sizes - forced_sizes).bytes *
                                       kSumsMayRound);
  return std::max(between_brokers, out_of_dirs);
}

}  // namespace weir::balancer::planning
