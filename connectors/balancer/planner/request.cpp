#include "connectors/balancer/planner/request.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/balancer/model/known_racks.h"
#include "weir/errors.h"

namespace weir::balancer::planning {
namespace {

// Disks further apart than this suggest unequal machines, whose other capacities may differ too.
constexpr double kSimilarDisks = 1.1;

void check_known(const Snapshot& snapshot, const BrokerSet& ids, std::string_view flag) {
  for (const BrokerId id : ids) {
    if (snapshot.find_broker(id) != nullptr) continue;
    throw InputError(fmt::format(
        "{} names broker {}, which is not in the cluster and holds no replica. Check the id.", flag,
        id));
  }
}

void check_factor(const Snapshot& snapshot, const PlanOptions& options,
                  const std::vector<bool>& selected) {
  const std::int32_t factor = *options.replication_factor;
  const auto staying = std::ranges::count_if(snapshot.brokers, [&](const Broker& broker) {
    return broker.alive && !options.remove_brokers.contains(broker.id);
  });
  if (factor < 1 || factor > staying) {
    throw InputError(fmt::format(
        "--replication-factor {} is impossible: it must be from 1 to the number of live brokers "
        "that stay, which is {}.",
        factor, staying));
  }
  for (std::size_t at = 0; at < snapshot.topics.size(); ++at) {
    const Topic& topic = snapshot.topics[at];
    if (!selected[at] || topic.constrained || topic.min_isr.value_or(0) <= factor) continue;
    throw InputError(fmt::format(
        "--replication-factor {} is below min.insync.replicas of topic {}, which is {}, so writes "
        "would fail. Lower that setting first, or leave the topic out.",
        factor, topic.name, *topic.min_isr));
  }
}

bool shares_are_known(const Snapshot& snapshot, const Problem& problem, ResourceId resource) {
  double smallest = kUnlimited;
  double largest = 0;
  bool capacities = true;
  for (const BrokerIndex broker : problem.members) {
    const Broker& described = broker_of(snapshot, broker);
    capacities &= described.rate_capacities[resource].has_value();
    if (!described.capacity_bytes) continue;
    smallest = std::min(smallest, static_cast<double>(*described.capacity_bytes));
    largest = std::max(largest, static_cast<double>(*described.capacity_bytes));
  }
  return capacities || largest <= smallest * kSimilarDisks;
}

std::vector<Goal> default_goals(const Snapshot& snapshot, const Problem& problem) {
  std::vector<Goal> goals{Goal::kLargeTopics, Goal::kDisk, Goal::kReplicas, Goal::kLeaders};
  if (!problem.has_sizes) return goals;
  if (snapshot.cpu && snapshot.cpu->is_on()) goals.push_back(Goal::kCpu);
  for (const ResourceId resource : kResourceIds) {
    if (kResources[resource].needs_capacity && !shares_are_known(snapshot, problem, resource))
      continue;
    goals.push_back(goal_of(resource));
  }
  return goals;
}

bool has_data_for(const Problem& problem, Goal goal) {
  if (goal == Goal::kDisk || goal == Goal::kLogDirs) return problem.has_sizes;
  const std::optional<ResourceId> resource = resource_of(goal);
  return !resource || problem.has_rates[*resource];
}

}  // namespace

void check_request(const Snapshot& snapshot, const PlanOptions& options,
                   const std::vector<bool>& selected) {
  check_known(snapshot, options.remove_brokers, "--remove-brokers");
  check_known(snapshot, options.demote_brokers, "--demote-brokers");
  check_known(snapshot, options.from_brokers, "--from-brokers");
  check_known(snapshot, options.to_brokers, "--to-brokers");
  require_all_racks_or_none(snapshot, options.remove_brokers);
  if (options.replication_factor) check_factor(snapshot, options, selected);
}

std::vector<Goal> usable_goals(const Snapshot& snapshot, const Problem& problem) {
  std::vector<Goal> goals;
  for (const Goal goal : problem.options.goals.value_or(default_goals(snapshot, problem))) {
    if (has_data_for(problem, goal) && std::ranges::count(goals, goal) == 0) goals.push_back(goal);
  }
  return goals;
}

}  // namespace weir::balancer::planning
