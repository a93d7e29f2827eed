#include "connectors/balancer/planner/failed_disks.h"

#include <algorithm>
#include <limits>
#include <map>

#include "weir/errors.h"

namespace weir::balancer::planning {
namespace {

Node node_of(const Snapshot& snapshot, BrokerId id) {
  return static_cast<Node>(snapshot.find_broker(id) - snapshot.brokers.data());
}

Takers takers_without(const Problem& problem, std::vector<Node> barred) {
  Takers takers = problem.takers;
  for (const Node node : barred) {
    const NodeInfo& info = problem.nodes[node];
    if (info.member && --takers.rack_members[info.rack] == 0) --takers.live_racks;
  }
  takers.barred = std::move(barred);
  return takers;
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
    const NodeInfo& broker = problem.nodes[node_of(snapshot, id)];
    const NodeInfo disk{.id = id,
                        .rack = broker.rack,
                        .removed = true,
                        .demoted = broker.demoted,
                        .gives = true,
                        .failed_disk = true};
    problem.nodes.push_back(disk);
  }
}

void seat_on_failed_disks(Problem& problem, const Partition& partition, const PartInfo& part) {
  for (Slot at = 0; at < std::ssize(partition.replicas); ++at) {
    if (!partition.on_failed_disk(partition.replicas[at])) continue;
    Node disk = problem.node_count() - 1;
    while (problem.nodes[disk].id != partition.replicas[at]) --disk;
    problem.start.node[part.first + at] = disk;
  }
}

void bar_former_holders(Problem& problem, const Snapshot& snapshot) {
  if (problem.nodes.size() == snapshot.brokers.size()) return;
  std::map<std::vector<Node>, std::size_t> numbers;
  auto part = problem.parts.begin();
  for (const Topic& topic : snapshot.topics) {
    for (const Partition& partition : topic.partitions) {
      PartInfo& info = *part++;
      if (partition.offline.empty()) continue;
      std::vector<Node> barred;
      for (const BrokerId id : partition.offline) barred.push_back(node_of(snapshot, id));
      std::ranges::sort(barred);
      const auto [number, is_new] = numbers.try_emplace(barred, numbers.size() + 1);
      if (number->second > std::numeric_limits<std::uint16_t>::max()) {
        throw InputError(
            "too many brokers have a failed disk to plan for. Replace some disks first.");
      }
      if (is_new) problem.fewer_takers.push_back(takers_without(problem, std::move(barred)));
      info.fewer_takers = static_cast<std::uint16_t>(number->second);
    }
  }
}

bool holds_failed_disk(const Problem& problem, std::span<const Node> nodes) {
  return std::ranges::any_of(
      nodes, [&](Node node) { return node != kNone && problem.nodes[node].failed_disk; });
}

}  // namespace weir::balancer::planning
