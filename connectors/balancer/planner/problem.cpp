#include "connectors/balancer/planner/problem.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "connectors/balancer/model/topic_filter.h"
#include "connectors/balancer/planner/disks.h"
#include "connectors/balancer/planner/failed_disks.h"
#include "connectors/balancer/planner/request.h"

namespace weir::balancer::planning {
namespace {

// With this much of the bytes in partitions that span every rack, racks are levelled one by one.
constexpr double kPinnedShare = 0.9;

// Finds a broker's position from its id. This runs once for every replica, so low ids use a table.
class NodeIndex {
 public:
  explicit NodeIndex(const std::vector<NodeInfo>& nodes) {
    for (Node node = 0; node < std::ssize(nodes); ++node) {
      if (nodes[node].failed_disk) continue;
      const auto id = static_cast<std::uint32_t>(nodes[node].id);
      if (id < kTableIds) {
        low_.resize(std::max<std::size_t>(low_.size(), id + 1));
        low_[id] = node;
      } else {
        high_[nodes[node].id] = node;
      }
    }
  }
  Node operator[](BrokerId id) const {
    const auto number = static_cast<std::uint32_t>(id);
    return number < low_.size() ? low_[number] : high_.at(id);
  }

 private:
  static constexpr std::uint32_t kTableIds = 1 << 16;
  std::vector<Node> low_;
  std::unordered_map<BrokerId, Node> high_;
};

void add_nodes(Problem& problem, const Snapshot& snapshot) {
  const PlanOptions& options = problem.options;
  const auto allowed = [](const BrokerSet& only, BrokerId id) {
    return only.empty() || only.contains(id);
  };
  for (const Broker& broker : snapshot.brokers) {
    NodeInfo node{.id = broker.id,
                  .alive = broker.alive,
                  .removed = options.remove_brokers.contains(broker.id),
                  .demoted = options.demote_brokers.contains(broker.id)};
    node.member = node.alive && !node.removed;
    node.leads = node.member && !node.demoted;
    node.gives = node.removed || allowed(options.from_brokers, broker.id);
    node.receives = node.member && allowed(options.to_brokers, broker.id);
    node.other[kReplicas] = static_cast<double>(broker.hidden_replicas);
    if (node.member) problem.members.push_back(problem.node_count());
    problem.has_racks |= broker.alive && !broker.rack.empty();
    problem.nodes.push_back(node);
  }
}

void add_racks(Problem& problem, const Snapshot& snapshot) {
  std::map<std::string_view, std::int32_t> named;
  std::vector<bool> stays;
  for (Node at = 0; at < problem.node_count(); ++at) {
    NodeInfo& node = problem.nodes[at];
    const std::string& name = snapshot.brokers[at].rack;
    const bool has_name = problem.has_racks && !name.empty();
    const auto next = static_cast<std::int32_t>(stays.size());
    node.rack = has_name ? named.emplace(name, next).first->second : next;
    stays.resize(std::max(next, node.rack + 1));
    problem.takers.rack_members.resize(stays.size());
    problem.takers.rack_members[node.rack] += node.member;
    if (has_name && !node.removed) stays[node.rack] = true;
  }
  for (std::size_t rack = 0; rack < stays.size(); ++rack) {
    problem.takers.live_racks += problem.takers.rack_members[rack] > 0;
    problem.down_racks += problem.takers.rack_members[rack] == 0 && stays[rack];
  }
}

// Shares go by a capacity only if it is known for every member.
void set_weights(Problem& problem, const Snapshot& snapshot) {
  const auto weigh = [&](Measure measure, auto capacity) {
    const bool known = std::ranges::all_of(problem.members, [&](Node node) {
      return (snapshot.brokers[node].*capacity).value_or(0) > 0;
    });
    for (const Node node : problem.members) {
      problem.nodes[node].weight[measure] =
          known ? static_cast<double>(*(snapshot.brokers[node].*capacity)) : 1;
    }
    return known;
  };
  const bool has_capacities = weigh(kDisk, &Broker::capacity_bytes);
  weigh(kReplicas, &Broker::capacity_bytes);
  weigh(kNetworkIn, &Broker::network_in_capacity);
  weigh(kNetworkOut, &Broker::network_out_capacity);
  for (NodeInfo& node : problem.nodes) node.weight[kLeaders] = 1;
  problem.levels_free_space =
      !has_capacities && std::ranges::all_of(problem.members, [&](Node node) {
        return snapshot.brokers[node].free_bytes.has_value();
      });
}

bool is_frozen(const Problem& problem, const Partition& partition, std::span<const Node> nodes) {
  bool any_alive = false;
  for (const Node node : nodes) {
    if (!problem.nodes[node].alive && !problem.nodes[node].removed) return true;
    any_alive |= problem.nodes[node].alive;
  }
  return !any_alive || partition.reassigning();
}

void add_part(Problem& problem, const Partition& partition, bool selected, const NodeIndex& index) {
  std::vector<Node>& slots = problem.start.node;
  PartInfo part{.size = static_cast<double>(partition.size_bytes.value_or(0)),
                .bytes_in = partition.bytes_in_per_sec.value_or(0),
                .bytes_out = partition.bytes_out_per_sec.value_or(0),
                .first = static_cast<Slot>(slots.size()),
                .topic = problem.topic_count(),
                .factor = static_cast<std::int16_t>(partition.replicas.size())};
  for (const BrokerId id : partition.replicas) slots.push_back(index[id]);
  if (!partition.offline.empty()) seat_on_failed_disks(problem, partition, part);
  part.width = part.factor;
  if (!selected || is_frozen(problem, partition, problem.start.nodes_of(part))) {
    part.freedom = Freedom::kFrozen;
  } else if (problem.has_sizes && !partition.size_bytes) {
    part.freedom = Freedom::kPinned;
  } else if (problem.options.replication_factor) {
    part.factor = static_cast<std::int16_t>(*problem.options.replication_factor);
    part.width = std::max(part.width, part.factor);
    slots.resize(part.end(), kNone);
  }
  problem.has_bytes_in |= partition.bytes_in_per_sec.has_value();
  problem.has_bytes_out |= partition.bytes_out_per_sec.has_value();
  problem.start.leader.push_back(slots[part.first]);
  problem.parts.push_back(part);
}

void add_parts(Problem& problem, const Snapshot& snapshot) {
  std::size_t count = 0;
  for (const Topic& topic : snapshot.topics) {
    count += topic.partitions.size();
    problem.has_sizes =
        problem.has_sizes || std::ranges::any_of(topic.partitions, [](const Partition& partition) {
          return partition.size_bytes.has_value();
        });
  }
  problem.parts.reserve(count);
  problem.start.leader.reserve(count);
  problem.start.node.reserve(3 * count);
  const NodeIndex index(problem.nodes);
  problem.topic_start.push_back(0);
  for (std::size_t topic = 0; topic < snapshot.topics.size(); ++topic) {
    const bool may_change = problem.selected_topics[topic] && !snapshot.topics[topic].constrained;
    for (const Partition& partition : snapshot.topics[topic].partitions) {
      add_part(problem, partition, may_change, index);
      add_replica_details(problem, snapshot, partition);
    }
    problem.topic_start.push_back(problem.part_count());
  }
}

// Sets the units, and tells whether nearly all bytes are in partitions that span every rack.
bool weigh_parts(Problem& problem) {
  Loads total{};
  double spanning = 0;
  std::int32_t widest = 0;
  problem.racks_are_closed = problem.options.rack_repair;
  for (const PartInfo& part : problem.parts) {
    const double bytes = part.factor * (problem.has_sizes ? part.size : 1);
    total[kDisk] += bytes;
    total[kReplicas] += part.factor;
    total[kNetworkIn] += part.factor * part.bytes_in;
    total[kNetworkOut] += part.sent_by_leader(part.factor);
    widest = std::max<std::int32_t>(widest, part.width);
    if (part.factor >= problem.takers.live_racks) spanning += bytes;
    problem.racks_are_closed &= part.factor >= problem.takers.live_racks;
  }
  const auto mean = [](double sum, double count) { return sum > 0 ? sum / count : 1; };
  problem.unit.fill(1);
  problem.unit[kFill] = problem.unit[kDisk] = mean(total[kDisk], total[kReplicas]);
  problem.unit[kNetworkIn] = mean(total[kNetworkIn], total[kReplicas]);
  problem.unit[kNetworkOut] = mean(total[kNetworkOut], problem.part_count());
  problem.takers.rack_limit.resize(widest + 1);
  return spanning >= kPinnedShare * total[kDisk];
}

// ceil(factor / racks), or more where a rack has too few brokers to take its part.
void set_rack_limits(Takers& takers) {
  const auto places = [&](std::int32_t limit) {
    std::int32_t sum = 0;
    for (const std::int32_t members : takers.rack_members) sum += std::min(members, limit);
    return sum;
  };
  std::int32_t limit = 1;
  for (std::int32_t factor = 0; factor < std::ssize(takers.rack_limit); ++factor) {
    while (limit < factor && places(limit) < factor) ++limit;
    takers.rack_limit[factor] = limit;
  }
}

void add_pools(Problem& problem, bool by_rack) {
  std::map<std::int32_t, std::int32_t> pool_of;
  for (const Node member : problem.members) {
    NodeInfo& node = problem.nodes[member];
    node.pool = pool_of.emplace(by_rack ? node.rack : 0, pool_of.size()).first->second;
    problem.pools.resize(pool_of.size());
    problem.pools[node.pool].push_back(member);
  }
}

}  // namespace

bool Problem::wants(Measure measure) const { return std::ranges::count(measures, measure) > 0; }

Problem make_problem(const Snapshot& snapshot, const PlanOptions& options) {
  return make_problem(snapshot, options, snapshot);
}

Problem make_problem(const Snapshot& snapshot, const PlanOptions& options, const Snapshot& origin) {
  Problem problem{
      .options = options,
      .selected_topics = select_topics(snapshot, options.topics, options.topics_exclude)};
  check_request(snapshot, options, problem.selected_topics);
  add_nodes(problem, snapshot);
  add_racks(problem, snapshot);
  add_failed_disks(problem, origin);
  set_weights(problem, snapshot);
  add_dirs(problem, snapshot);
  add_parts(problem, snapshot);
  measure_disks(problem, snapshot);
  add_pools(problem, weigh_parts(problem));
  bar_former_holders(problem, origin);
  set_rack_limits(problem.takers);
  for (Takers& takers : problem.fewer_takers) set_rack_limits(takers);

  problem.options.goals = usable_goals(snapshot, problem);
  problem.measures.push_back(kFill);
  for (const Goal goal : *problem.options.goals) problem.measures.push_back(measure_of(goal));
  return problem;
}

}  // namespace weir::balancer::planning
