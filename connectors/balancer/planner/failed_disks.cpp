#include "connectors/balancer/planner/failed_disks.h"

#include <algorithm>
#include <limits>
#include <map>

#include "weir/errors.h"

namespace weir::balancer::planning {
namespace {

BrokerIndex index_of(const Snapshot& snapshot, BrokerId id) {
  return BrokerIndex(snapshot.find_broker(id) - snapshot.brokers.data());
}

EligibleBrokers eligible_without(const Problem& problem, std::vector<BrokerIndex> excluded) {
  EligibleBrokers eligible = problem.eligible;
  for (const BrokerIndex broker : excluded) {
    const BrokerInfo& info = problem.brokers[broker];
    eligible.rack_members[info.rack] -= info.member;
  }
  eligible.excluded = std::move(excluded);
  return eligible;
}

}  // namespace

void add_failed_disks(Problem& problem, const Snapshot& snapshot) {
  BrokerSet brokers;
  for (const Topic& topic : snapshot.topics) {
    for (const Partition& partition : topic.partitions) {
      brokers.insert(partition.offline.begin(), partition.offline.end());
    }
  }
  for (const BrokerId id : brokers) {
    const BrokerInfo& broker = problem.brokers[index_of(snapshot, id)];
    const BrokerInfo disk{.id = id,
                          .rack = broker.rack,
                          .removed = true,
                          .demoted = broker.demoted,
                          .gives = true,
                          .failed_disk = true};
    problem.brokers.push_back(disk);
  }
}

void assign_to_failed_disks(Problem& problem, const Partition& partition,
                            const PartitionInfo& info) {
  for (std::size_t at = 0; at < partition.replicas.size(); ++at) {
    if (!partition.on_failed_disk(partition.replicas[at])) continue;
    BrokerIndex disk = problem.brokers.end_index() - 1;
    while (problem.brokers[disk].id != partition.replicas[at]) --disk;
    problem.start.broker[info.first + at] = disk;
  }
}

void exclude_former_holders(Problem& problem, const Snapshot& snapshot) {
  if (problem.brokers.size() == snapshot.brokers.size()) return;
  std::map<std::vector<BrokerIndex>, std::size_t> numbers;
  auto next = problem.partitions.begin();
  for (const Topic& topic : snapshot.topics) {
    for (const Partition& partition : topic.partitions) {
      PartitionInfo& info = *next++;
      if (partition.offline.empty()) continue;
      std::vector<BrokerIndex> excluded;
      for (const BrokerId id : partition.offline) excluded.push_back(index_of(snapshot, id));
      std::ranges::sort(excluded);
      const auto [number, is_new] = numbers.try_emplace(excluded, numbers.size() + 1);
      if (number->second > std::numeric_limits<std::uint16_t>::max()) {
        throw InputError(
            "too many brokers have a failed disk to plan for. Replace some disks first.");
      }
      if (is_new)
        problem.reduced_eligible.push_back(eligible_without(problem, std::move(excluded)));
      info.reduced_eligible = static_cast<std::uint16_t>(number->second);
    }
  }
}

bool holds_failed_disk(const Problem& problem, std::span<const BrokerIndex> brokers) {
  return std::ranges::any_of(brokers, [&](BrokerIndex broker) {
    return broker != kNone && problem.brokers[broker].failed_disk;
  });
}

}  // namespace weir::balancer::planning
