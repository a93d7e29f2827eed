#include "connectors/balancer/commands/state_topic_placement.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "connectors/balancer/execution/view.h"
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

// True once each log is in the directory that its entry names.
bool push_dirs(KafkaClusterAdmin& admin, const std::vector<PlanEntry>& entries) {
  if (std::ranges::all_of(entries, [](const auto& e) { return e.log_dirs.empty(); })) return true;
  const Snapshot now = admin.observe({.everything = true}).snapshot;
  std::vector<DirChange> changes;
  for (const PlanEntry& entry : entries) {
    const Partition* partition = now.find_partition(entry.topic, entry.partition);
    for (std::size_t at = 0; partition != nullptr && at < entry.log_dirs.size(); ++at) {
      const std::string& dir = entry.log_dirs[at];
      if (dir == "any" || dir == executing::dir_of(*partition, entry.replicas[at])) continue;
      changes.push_back({{entry.topic, entry.partition}, entry.replicas[at], dir});
    }
  }
  (void)admin.change_dirs(changes);
  return changes.empty();
}

// A new topic's logs show a moment after its lists, and until then their directories are unknown.
bool shows_logs(const Snapshot& now, const std::string& name, const DirSet& dirs) {
  const Topic* topic = now.find_topic(name);
  return topic != nullptr && std::ranges::all_of(topic->partitions, [&](const Partition& each) {
           return std::ranges::none_of(each.replicas, [&](BrokerId id) {
             return has_dir_of(dirs, id) && executing::dir_of(each, id).empty();
           });
         });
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
                      .remove_dirs = plan.gone_dirs,
                      .pins = plan.pins};
  options.remove_brokers.insert(plan.emptied_brokers.begin(), plan.emptied_brokers.end());
  if (options.remove_brokers.empty() && options.demote_brokers.empty() &&
      options.remove_dirs.empty() && options.pins.empty())
    return {};
  Snapshot now = admin.observe({.everything = true}).snapshot;
  for (Millis waited{0}; !options.remove_dirs.empty() && waited < kPlacementTimeout &&
                         !shows_logs(now, topic, options.remove_dirs);
       waited += kPlacementPoll) {
    std::this_thread::sleep_for(kPlacementPoll);
    now = admin.observe({.everything = true}).snapshot;
  }
  std::erase_if(now.topics, [&](const Topic& other) { return other.name != topic; });
  const auto failure = [&](std::string_view cause) {
    return std::vector{
        fmt::format("the new state topic {} may stay on a broker or disk that the plan empties or "
                    "demotes, or that a pin keeps from it: {}",
                    topic, cause)};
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
  for (Millis waited{0}; !push(admin.kafka(), topic, targets) || !push_dirs(admin, moves.entries);
       waited += kPlacementPoll) {
    if (waited > kPlacementTimeout) return failure("Kafka has not moved it.");
    std::this_thread::sleep_for(kPlacementPoll);
  }
  const auto unmet = std::ranges::find(moves.unmet, "remove", &Unmet::goal);
  return unmet == moves.unmet.end() ? std::vector<std::string>{} : failure(unmet->why);
}

}  // namespace weir::balancer
