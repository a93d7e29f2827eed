#include "connectors/balancer/planner/cpu.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/balancer/model/cpu_load.h"
#include "weir/errors.h"

namespace weir::balancer::planning {

void add_cpu(Problem& problem, const Snapshot& snapshot) {
  problem.has_cpu = snapshot.cpu && snapshot.cpu->costs;
  if (!problem.has_cpu) {
    const auto& goals = problem.options.goals;
    if (!goals || std::ranges::count(*goals, Goal::kCpu) == 0) return;
    throw InputError(fmt::format("the goal cpu cannot be used, as {}. Plan without it.",
                                 why_cpu_is_off(snapshot)));
  }

  const BrokerCpu typical = typical_cpu(snapshot);
  for (const BrokerIndex broker : real_brokers(snapshot)) {
    const BrokerCpu& cpu = broker_of(snapshot, broker).cpu;
    BrokerInfo& info = problem.brokers[broker];
    info.weight[kCpu] = cpu.capacity_cores.value_or(typical.capacity_cores.value_or(1));
    if (info.alive) info.other[kCpu] = cpu.fixed_cores.value_or(typical.fixed_cores.value_or(0));
  }

  const CpuTerms& costs = *snapshot.cpu->costs;
  PartitionIndex index(0);
  for (const Topic& topic : snapshot.topics) {
    const TopicWork work(topic);
    for (const Partition& partition : topic.partitions) {
      PartitionInfo& info = problem.partitions[index];
      const double follower = cores_for(TopicWork::of_follower(partition), costs);
      const double leader = cores_for(work.of_leader(partition, info.factor), costs);
      info.follower_cores = static_cast<float>(follower);
      info.leader_cores = static_cast<float>(leader - follower);
      ++index;
    }
  }
}

}  // namespace weir::balancer::planning
