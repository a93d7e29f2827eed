#include "connectors/balancer/commands/state_topic_placement.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "connectors/balancer/planner/planner.h"
#include "weir/errors.h"

namespace weir::balancer {
namespace {

constexpr Millis kPlacementPoll{100};
constexpr Millis kPlacementTimeout{30'000};

// True once each partition has its list and its leader.
bool push(kafka::Admin& admin, const std::string& topic, const kafka::ReplicaTargets& targets) {
  kafka::ReplicaTargets unmoved;
  std::vector<kafka::TopicPartition> unled;
  for (const kafka::TopicMetadata& found : admin.metadata({topic}).topics) {
    for (const kafka::PartitionMetadata& partition : found.partitions) {
      const auto target = targets.find({topic, partition.index});
      if (target == targets.end()) continue;
      if (partition.replicas != target->second) {
        unmoved.insert(*target);
      } else if (partition.leader != partition.replicas.front()) {
        unled.push_back(target->first);
      }
    }
  }
  if (!unmoved.empty()) (void)admin.reassign(unmoved);
  if (!unled.empty()) (void)admin.elect_preferred_leaders(unled);
  return unmoved.empty() && unled.empty();
}

}  // namespace

std::vector<std::string> place_new_state_topic(KafkaClusterAdmin& admin, const std::string& topic,
                                               const ExecutionPlan& plan) {
  PlanOptions options{.goals = std::vector<Goal>{},
                      .max_disk = 1,
                      .rack_repair = false,
                      .remove_brokers = plan.remove_brokers,
                      .demote_brokers = plan.demote_brokers,
                      .topics = {topic},
                      .pins = plan.pins};
  options.remove_brokers.insert(plan.emptied_brokers.begin(), plan.emptied_brokers.end());
  if (options.remove_brokers.empty() && options.demote_brokers.empty()) return {};
  Snapshot now = admin.observe({.everything = true}).snapshot;
  std::erase_if(now.topics, [&](const Topic& other) { return other.name != topic; });
  const auto failure = [&](std::string_view cause) {
    return std::vector{fmt::format(
        "the new state topic {} may stay on a broker that the plan empties or demotes: {}", topic,
        cause)};
  };
  Plan moves;
  try {
    moves = make_plan(now, options);
  } catch (const InputError& error) {
    return failure(error.what());
  }
  kafka::ReplicaTargets targets;
  for (const PlanEntry& entry : moves.entries) {
    auto& replicas = targets[{topic, entry.partition}].emplace();
    for (const BrokerId id : entry.replicas) replicas.push_back(format_as(id));
  }
  for (Millis waited{0}; !push(admin.kafka(), topic, targets); waited += kPlacementPoll) {
    if (waited > kPlacementTimeout) return failure("Kafka has not moved it.");
    std::this_thread::sleep_for(kPlacementPoll);
  }
  const auto unmet = std::ranges::find(moves.unmet, "remove", &Unmet::goal);
  return unmet == moves.unmet.end() ? std::vector<std::string>{} : failure(unmet->why);
}

}  // namespace weir::balancer
